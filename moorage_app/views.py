"""The rules' views of the cluster under given settings, for the server and for commands alike."""

from moorage.cluster.cache import Cache
from moorage.cluster.fleet import FleetFollower
from moorage.errors import MoorageError
from moorage.rules.spot.fleet import Fleet
from moorage.rules.spot.signals import SPOT_TOLERATIONS, toleration_for
from moorage_app.settings import Settings, Switch


def follow_fleet(cache: Cache, settings: Settings) -> FleetFollower:
    try:
        extra = tuple(map(toleration_for, settings.spot_taint or ()))
    except ValueError as error:
        raise MoorageError(f"--spot-taint: {error}") from error
    fleet = Fleet(
        default_frequency=settings.default_frequency, tolerations=SPOT_TOLERATIONS + extra
    )
    autoscaled = None if settings.autoscaler == Switch.AUTO else settings.autoscaler == Switch.ON
    return FleetFollower(cache, fleet, autoscaled=autoscaled)
