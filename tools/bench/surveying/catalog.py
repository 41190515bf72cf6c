"""All the ops. To add one changes the calls of every seed."""

from surveying.builtin_ops import BUILTIN_OPS
from surveying.programs import PROGRAMS

OPS = BUILTIN_OPS | PROGRAMS
VIEWS_BY_OP = {name: op.views() for name, op in OPS.items()}
