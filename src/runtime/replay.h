/* Running a recording: one task for each segment, and a mark or a wait for each end of an edge.
 * Both calls queue tasks, and block and fail as hc_stream_submit does. */
#pragma once

#include "runtime/recording.h"

/* It runs after the recording's earlier replays, whichever streams they are on. */
hc_status hc_replay_launch(hc_recording *recording, hc_stream *stream);

/* Replaces a task group's tasks: in later launches at once, and in those that are under way when
 * the stream gets here. Takes over the sequence, which must have as many tasks as the group. */
hc_status hc_replay_update(hc_segment *group, hc_sequence *sequence, hc_stream *stream);

/* What a replay's task was launched with, or NULL for any other task. */
const hc_sequence *hc_task_sequence(const hc_task *task);
