/* libstdc++'s latches, barriers and waits on atomics. */
#pragma once

/* Has each notification enter the kernel, where the preloaded library sees it. */
void hc_latches_expose(void);
