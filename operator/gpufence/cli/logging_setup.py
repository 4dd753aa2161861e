"""The log format of the operator and the agent."""

import logging
from enum import StrEnum


class LogFormat(StrEnum):
    JSON = "json"
    TEXT = "text"


def set_up_logging(form: LogFormat) -> None:
    from pythonjsonlogger.json import JsonFormatter

    handler = logging.StreamHandler()
    if form is LogFormat.JSON:
        names = {"levelname": "level", "name": "logger"}
        handler.setFormatter(JsonFormatter(["levelname", "name", "message"], rename_fields=names, timestamp="time"))
    logging.basicConfig(
        level=logging.INFO, format="%(asctime)s %(levelname)s %(name)s: %(message)s", handlers=[handler]
    )
    logging.getLogger("kopf").setLevel(logging.WARNING)
