"""The agent's half of an update. It asks and reports, and never approves."""

from datetime import datetime

from moorage.apis import node_keys as keys
from moorage.apis.core import Node
from moorage.rules.nodes.edit import NodeEdit
from moorage.rules.nodes.members import apply_failure


def ask(node: Node, checksum: str, *, files_match: bool, now: datetime) -> NodeEdit:
    """The request that brings the node nearer to these settings, if one is due."""
    edit, marks = NodeEdit(node), node.annotations
    if marks.get(keys.CHECKSUM) == checksum:
        if files_match:
            return edit
        edit.unmark(keys.CHECKSUM)
    if apply_failure(node, checksum) is not None:
        return edit
    edit.unmark(keys.APPLY_FAILED)
    request = keys.DISRUPTION_REQUIRED if keys.APPROVED in marks else keys.WAITING_FOR_APPROVAL
    if request not in marks:
        edit.mark(request, now)
    return edit


def may_apply(node: Node, checksum: str) -> bool:
    marks = node.annotations
    return (
        keys.APPROVED in marks
        and keys.DISRUPTION_APPROVED in marks
        and marks.get(keys.CHECKSUM) != checksum
        and apply_failure(node, checksum) is None
    )


def begin(node: Node) -> NodeEdit:
    """Until the apply ends, no checksum is true of the node."""
    edit = NodeEdit(node)
    edit.unmark(keys.CHECKSUM)
    return edit


def report(node: Node, checksum: str, *, failure: str | None, previous: str | None) -> NodeEdit:
    """Either outcome uses the approval up, so that the next settings wait for their own."""
    edit = NodeEdit(node)
    edit.unmark(keys.DISRUPTION_REQUIRED, keys.DISRUPTION_APPROVED)
    if failure is None:
        edit.annotations[keys.CHECKSUM] = checksum
        return edit
    edit.annotations[keys.APPLY_FAILED] = f"{checksum}: {failure}"
    if previous is not None:
        edit.annotations[keys.CHECKSUM] = previous
    return edit
