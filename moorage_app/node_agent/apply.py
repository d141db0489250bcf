"""Writes a node's settings and has the operator's command put them into effect."""

import asyncio
import os
import signal
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from moorage.errors import MoorageError
from moorage.rules.nodes.settings import NodeSettings, render
from moorage_app.node_agent.files import NodeFiles

# The end of the command's output goes into an annotation and the group's status.
_OUTPUT_BYTES = 400


@dataclass(frozen=True, kw_only=True)
class Applier:
    files: NodeFiles
    # Run as it is, without a shell. No setting is ever among its arguments.
    command: Sequence[str]
    timeout: float

    def in_place(self, settings: NodeSettings) -> bool:
        try:
            return self.files.match(render(settings, self.files.read))
        except (MoorageError, OSError):
            return False

    async def apply(self, settings: NodeSettings) -> str | None:
        """Why it failed, if it did. The old files are then back."""
        try:
            self.files.replace(render(settings, self.files.read))
        except (MoorageError, OSError) as error:
            return f"cannot write the settings: {error}{self._restore()}"
        failure = await self._run("apply")
        if failure is None:
            self.files.keep()
            return None
        if trouble := self._restore():
            return failure + trouble
        # The command may have restarted services with the new files before it failed.
        if await self._run("rollback"):
            return f"{failure}; the old files are back, and the command failed on them too"
        return f"{failure}; the old files are back"

    def _restore(self) -> str:
        try:
            self.files.restore()
        except (MoorageError, OSError) as error:
            return f"; cannot restore the old files: {error}"
        return ""

    async def _run(self, action: str) -> str | None:
        env = os.environ | {"MOORAGE_ROOT": str(self.files.root), "MOORAGE_ACTION": action}
        # A file, as a daemon that the command starts would hold a pipe open for good.
        with tempfile.TemporaryFile() as output:
            try:
                process = await asyncio.create_subprocess_exec(
                    *self.command,
                    stdin=asyncio.subprocess.DEVNULL,
                    stdout=output,
                    stderr=output,
                    env=env,
                    start_new_session=True,
                )
            except OSError as error:
                return f"cannot run {self.command[0]}: {error.strerror}"
            outcome = await self._outcome(process)
            output.seek(max(output.seek(0, os.SEEK_END) - _OUTPUT_BYTES, 0))
            said = " ".join(output.read().decode(errors="replace").split())
        return outcome and f"the apply command {outcome}{': ' * bool(said)}{said}"

    async def _outcome(self, process: asyncio.subprocess.Process) -> str | None:
        try:
            code = await asyncio.wait_for(process.wait(), self.timeout)
        except TimeoutError:
            return f"did not end within {self.timeout:g}s"
        finally:
            if process.returncode is None:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
                await process.wait()
        return f"exited with {code}" if code else None
