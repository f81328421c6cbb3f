/* An operator as JSON: one entry of the list that atc --singleop reads. */
#pragma once

#include "aclop/call.h"
#include "base/json.h"

/* Copies all that it needs into the arena. A failure names the member. */
hc_status hc_aclop_entry_read(json_t *entry, hc_arena *arena, hc_aclop_call *declared);
