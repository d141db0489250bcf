"""The extender's three verbs, as routes."""

from functools import partial

from aiohttp import web

from extender.filter import filter_nodes
from extender.preempt import preempt
from extender.prioritize import prioritize
from extender.view import Clock, ClusterView
from moorage.serving import json_route


def add_extender_routes(app: web.Application, view: ClusterView, now: Clock) -> None:
    verbs = {"/filter": filter_nodes, "/prioritize": prioritize, "/preempt": preempt}
    for path, verb in verbs.items():
        app.router.add_post(path, json_route(partial(verb, view, now), path))
