"""The command line. ``import mmdg`` takes seconds, so each command imports what it needs when it runs."""

import sys
import warnings

from . import adapt, analyze, commands, diagnose, predict, report, sweep  # noqa: F401 (each adds its commands)
from .app import app
from .doctor import fix_for


def main() -> None:
    warnings.filterwarnings("ignore", category=FutureWarning)  # the stack's, which users cannot act on
    warnings.filterwarnings("ignore", message="pkg_resources is deprecated")
    try:
        app(sys.argv[1:])
    except ImportError as error:
        sys.exit(f"{error}. To fix it: {fix_for(error)}")
    except Exception as error:
        errors = sys.modules.get("mmdg.errors")
        if errors is not None and isinstance(error, errors.MmdgError):
            sys.exit(str(error))
        if isinstance(error, OSError) and error.filename:
            sys.exit(f"{error.filename}: {error.strerror}.")
        raise
