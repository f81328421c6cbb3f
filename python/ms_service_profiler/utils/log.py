"""The Python side's log, in the native recorder's form and under the same variable."""

import logging
import os

logger = logging.getLogger("msServiceProfiler")


def set_log_level(level: str = "info") -> None:
    number = logging.getLevelName(level.upper())
    logger.setLevel(number if isinstance(number, int) else logging.INFO)


_handler = logging.StreamHandler()
_handler.setFormatter(
    logging.Formatter("[msservice_profiler] [PID:%(process)d] [%(levelname)s] %(message)s")
)
logger.addHandler(_handler)
logger.propagate = False
set_log_level(os.environ.get("PROF_LOG_LEVEL", "info"))
