/* What users' kernels tell the checker as they run. src/ascendc finds the faults within a launch.
 */
#pragma once

void hc_kernels_start_checking(void);
