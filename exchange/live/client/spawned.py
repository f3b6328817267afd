"""The process of an agent that a server has spawned."""

import json
import math
import os
import sys
from pathlib import Path

import msgspec

from ...errors import AgentError, InputError
from ..subprocesses import FAILED, take_orders
from ..tickets import Ticket
from .agent_loader import AgentLoader
from .connect import join
from .session import Dismissed, Session

if __name__ == "__main__":
    kind, ticket, folder = take_orders()
    with os.fdopen(os.dup(1), "w") as to_parent:
        os.dup2(2, 1)  # what agents print must spoil neither that pipe nor --json
        sys.stdout = sys.stderr
        try:
            join(AgentLoader(kind, Path(folder), {}), Session(msgspec.convert(ticket, Ticket), math.inf, spawned=True))
        except Dismissed:
            pass  # someone else has taken the seat
        except (AgentError, InputError) as error:
            print(json.dumps(str(error)[-4000:]), file=to_parent)
            sys.exit(FAILED)
