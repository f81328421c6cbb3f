/* A thread that ends the program if it is deadlocked, or if the command asks. */
#pragma once

/* Only the first call counts. If there is no thread to be had, the check is incomplete. */
void hc_watchdog_start(void);
void hc_watchdog_forget(void); /* in a forked child */
