"""msprof: running a program under the recorder, and turning what it recorded into reports."""

NOTICE = "These are CPU times: they say nothing about speed on an NPU."
