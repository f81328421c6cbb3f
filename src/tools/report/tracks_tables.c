/* A timeline as tables of a database. */
#include "tools/report/table.h"
#include "tools/report/tracks.h"

static hc_status fill_processes(const hc_tracks *t, hc_table *table) {
    for (hc_name i = 0; i < t->groups.count; i++) {
        hc_cell_integer(table, hc_group_pid(i));
        hc_cell_text(table, hc_tracks_text(t, t->groups.items[i].title));
        hc_row_end(table);
    }
    return HC_OK;
}

static hc_status fill_threads(const hc_tracks *t, hc_table *table) {
    for (size_t i = 0; i < t->subtracks.count; i++) {
        hc_cell_integer(table, hc_subtrack_tid(t, i));
        hc_cell_integer(table, hc_group_pid(t->subtracks.items[i].group));
        hc_cell_text(table, hc_tracks_text(t, t->subtracks.items[i].name));
        hc_row_end(table);
    }
    return HC_OK;
}

static hc_status fill_slices(const hc_tracks *t, hc_table *table) {
    for (size_t i = 0; i < t->slices.count; i++) {
        const hc_slice *slice = &t->slices.items[t->order[i]];
        hc_cell_integer(table, slice->start);
        hc_cell_integer(table, slice->end - slice->start);
        hc_cell_text(table, hc_tracks_text(t, slice->name));
        hc_cell_integer(table, slice->depth);
        hc_cell_integer(table, hc_subtrack_tid(t, slice->track));
        hc_cell_text(table, hc_tracks_text(t, slice->details));
        hc_cell_integer(table, slice->end);
        hc_row_end(table);
    }
    return HC_OK;
}

static hc_status fill_counters(const hc_tracks *t, hc_table *table) {
    hc_writer arguments = HC_WRITER_IN_MEMORY;
    HC_FOREACH (sample, &t->samples) {
        const hc_counter *counter = &t->counters.items[sample->counter];
        if (counter->group == HC_NO_NAME || !isfinite(sample->point.value)) continue;
        hc_put_text(&arguments, "{\"value\": ");
        hc_put_real(&arguments, sample->point.value);
        hc_put_text(&arguments, "}");

        hc_cell_text(table, hc_tracks_text(t, counter->name));
        hc_cell_integer(table, hc_group_pid(counter->group));
        hc_cell_integer(table, sample->point.time);
        hc_cell_text(table, hc_writer_take(&arguments));
        hc_row_end(table);
    }
    return hc_writer_end(&arguments);
}

static void add_arrow_end(const hc_tracks *t, hc_table *table, size_t number, uint32_t slice,
                          const char *type) {
    hc_cell_integer(table, (int64_t)number);
    hc_cell_text(table, hc_tracks_text(t, t->arrows.items[number].kind));
    hc_cell_integer(table, hc_subtrack_tid(t, t->slices.items[slice].track));
    hc_cell_integer(table, t->slices.items[slice].start);
    hc_cell_text(table, type);
    hc_row_end(table);
}

static hc_status fill_flows(const hc_tracks *t, hc_table *table) {
    for (size_t i = 0; i < t->arrows.count; i++) {
        add_arrow_end(t, table, i, t->arrows.items[i].source, "s");
        add_arrow_end(t, table, i, t->arrows.items[i].target, "f");
    }
    return HC_OK;
}

hc_status hc_tracks_write_tables(const hc_tracks *t, hc_database *database) {
    static const struct {
        const char *name, *columns;
        hc_status (*fill)(const hc_tracks *t, hc_table *table);
    } tables[] = {
        {"process", "pid,process_name", fill_processes},
        {"thread", "track_id,pid,thread_name", fill_threads},
        {"slice", "timestamp,duration,name,depth,track_id,args,end_time", fill_slices},
        {"counter", "name,pid,timestamp,args", fill_counters},
        {"flow", "flow_id,name,track_id,timestamp,type", fill_flows},
    };
    for (size_t i = 0; i < HC_COUNT(tables); i++) {
        hc_table table;
        hc_table_begin(&table, tables[i].name, tables[i].columns, -1, database);
        HC_TRY(hc_table_end(&table, tables[i].fill(t, &table)));
    }
    return HC_OK;
}
