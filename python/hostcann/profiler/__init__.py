"""msprof: running a program under the recorder, and turning what it recorded into reports."""

NOTICE = "These are CPU times: they say nothing about speed on an NPU."
NOTHING_RECORDED = (
    "Nothing was recorded. Either the program did nothing with hostcann that the options ask for, "
    "or a runner such as tox dropped the variables HOSTCANN_MSPROF_* and MSTX_INJECTION_PATH. Have "
    "the runner pass those on, or have it run msprof."
)
