"""The labels, annotations and taints by which node groups and infra nodes are run."""

from moorage.apis.selectors import Taint

GROUP = "node.deckhouse.io/group"
NODE_TYPE = "node.deckhouse.io/type"
UNINITIALIZED = "node.deckhouse.io/uninitialized"
LAST_APPLIED = "node-manager.deckhouse.io/last-applied-node-template"

ROLE_PREFIX = "node-role.kubernetes.io/"
WORKER_ROLE = "node-role.kubernetes.io/worker"
INFRA_ROLE = "node-role.kubernetes.io/infra"
INFRA_TAINT = Taint(key=INFRA_ROLE, value="reserved", effect="NoSchedule")
# What an infra node was like before, so that it can be put back.
BEFORE_INFRA = "moorage.dev/before-infra"
INFRA_NAMESPACE = "moorage.dev/infra"
MACHINE_SET_MANAGED = "moorage.dev/machine-set-managed"

# An update, in the order of its steps.
UPDATE_PREFIX = "update.node.deckhouse.io/"
WAITING_FOR_APPROVAL = "update.node.deckhouse.io/waiting-for-approval"
APPROVED = "update.node.deckhouse.io/approved"
DISRUPTION_REQUIRED = "update.node.deckhouse.io/disruption-required"
DRAINING = "update.node.deckhouse.io/draining"
DRAINED = "update.node.deckhouse.io/drained"
DISRUPTION_APPROVED = "update.node.deckhouse.io/disruption-approved"
CHECKSUM = "node.deckhouse.io/configuration-checksum"
# The checksum that the agent could not apply, a colon, and why.
APPLY_FAILED = "moorage.dev/apply-failed"

# Present while the node's cordon is Moorage's to lift.
CORDONED = "moorage.dev/cordoned"
CHAOS_VICTIM = "moorage.dev/chaos-victim"
STANDBY = "moorage.dev/standby"
