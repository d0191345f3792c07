#include "cli/audit/timeline.h"

#include <string.h>
#include <time.h>

#include "cli/audit/html.h"
#include "lib/base/date.h"
#include "lib/base/path.h"

enum { MAX_TICKS = 8, MINUTE = 60, HOUR = 60 * MINUTE, DAY = 24 * HOUR, MAX_TRACKS = 6 };

// A bar is never drawn thinner than this share of the axis, in percent.
#define THINNEST 0.5

typedef struct {
    int64_t start, end, step; // in milliseconds
} Axis;

static int64_t milliseconds_of(const char *time) {
    int64_t milliseconds = 0;
    if (!date_parse(time, false, &milliseconds))
        return 0;
    return milliseconds;
}

// A session that has no end in the log runs to the end of the report.
static int64_t end_of(const Summary *summary, const json_t *session) {
    return milliseconds_of(json_object_get(session, "ended") ? json_text_at(session, "ended") : summary->last_time);
}

static Axis fit_axis(const Summary *summary) {
    static const int steps[] = {1,          2,          5,           15,          30,     MINUTE,
                                2 * MINUTE, 5 * MINUTE, 15 * MINUTE, 30 * MINUTE, HOUR,   3 * HOUR,
                                6 * HOUR,   12 * HOUR,  DAY,         2 * DAY,     7 * DAY};
    int64_t first = INT64_MAX, last = 0;
    const char *key = NULL;
    json_t *session = NULL;
    json_object_foreach(summary->sessions, key, session) {
        int64_t start = milliseconds_of(json_text_at(session, "time"));
        int64_t end = end_of(summary, session);
        first = start < first ? start : first;
        last = end > last ? end : last;
        last = start > last ? start : last;
    }
    // The smallest round step that gives few enough ticks. Past a week, it doubles.
    int64_t step = 0;
    for (size_t i = 0; !step || (last - first) / step >= MAX_TICKS; i++)
        step = i < COUNT_OF(steps) ? steps[i] * (int64_t)1000 : step * 2;
    return (Axis){.start = first - first % step, .end = last - last % step + step, .step = step};
}

static double position(const Axis *axis, int64_t when) {
    return 100.0 * (double)(when - axis->start) / (double)(axis->end - axis->start);
}

static void print_axis(FILE *page, const Axis *axis) {
    html_print(page, "<div class=\"lane axis\"><div></div><div class=\"track\">");
    for (int64_t when = axis->start; when < axis->end; when += axis->step) {
        struct tm parts = {0};
        char label[32];
        gmtime_r(&(time_t){when / 1000}, &parts);
        if (axis->step < MINUTE * 1000)
            strftime(label, sizeof label, "%H:%M:%S", &parts);
        else if (when % (DAY * 1000) == 0)
            strftime(label, sizeof label, "%d %b", &parts);
        else
            strftime(label, sizeof label, "%H:%M", &parts);
        html_print(page, "<span style=\"left:%.2f%%\">%s</span>", position(axis, when), label);
    }
    html_print(page, "</div></div>\n");
}

static const char *bar_class(const json_t *session) {
    if (json_integer_at(session, "flagged"))
        return "flagged";
    if (json_integer_at(session, "denied"))
        return "denied";
    return json_object_get(session, "ended") ? "quiet" : "open";
}

// Sessions that overlap go on tracks below one another. Returns how many tracks that took.
static long long print_bars(FILE *page, const Summary *summary, const Axis *axis, json_t *lane) {
    double track_ends[MAX_TRACKS] = {0};
    long long used = 1;
    const char *anchor = NULL;
    json_t *session = NULL;
    json_object_foreach(lane, anchor, session) {
        double left = position(axis, milliseconds_of(json_text_at(session, "time")));
        double width = position(axis, end_of(summary, session)) - left;
        width = width > THINNEST ? width : THINNEST;
        long long track = 0;
        while (track < MAX_TRACKS - 1 && track_ends[track] > left)
            track++;
        if (left + width > track_ends[track])
            track_ends[track] = left + width;
        if (track >= used)
            used = track + 1;
        html_print(
            page,
            "<a class=\"bar %s\" href=\"#s%s\" style=\"left:%.2f%%;width:%.2f%%;--track:%lld\" title=\"%s: %s\"></a>",
            bar_class(session), anchor, left, width, track, json_text_at(session, "session"),
            json_text_at(session, "command"));
    }
    return used;
}

static void print_lane(FILE *page, const Summary *summary, const Axis *axis, json_t *lane) {
    const json_t *first = json_object_iter_value(json_object_iter(lane));
    const json_t *source = json_array_get(summary->sources, (size_t)json_integer_at(first, "source"));
    const char *project = json_text_at(first, "project");
    html_print(page, "<div class=\"lane\"><div title=\"%s\"><b>%s</b> <span>%s", project, path_name(project),
               json_text_at(first, "user"));
    if (json_array_size(summary->sources) > 1)
        html_print(page, "@%s", json_text_at(source, "host"));
    html_print(page, "</span></div><div class=\"track\">");
    long long tracks = print_bars(page, summary, axis, lane);
    html_print(page, "<div class=\"spacer\" style=\"--tracks:%lld\"></div></div></div>\n", tracks);
}

void timeline_print(FILE *page, const Summary *summary) {
    if (json_object_size(summary->sessions) == 0)
        return;
    AUTO_JSON *lanes = json_object();
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach(summary->sessions, key, value) {
        AUTO_FREE char *name = string_format("%lld %s %s", json_integer_at(value, "source"),
                                             json_text_at(value, "user"), path_name(json_text_at(value, "project")));
        if (!json_object_get(lanes, name))
            json_object_set_new(lanes, name, json_object());
        json_object_set(json_object_get(lanes, name), key, value);
    }
    Axis axis = fit_axis(summary);
    html_print(page, "<div class=\"card timeline\" style=\"--step:%.2f%%\">\n",
               position(&axis, axis.start + axis.step));
    print_axis(page, &axis);
    json_object_foreach(lanes, key, value)
        print_lane(page, summary, &axis, value);
    html_print(page,
               "<p class=\"legend\"><i class=\"quiet\"></i>nothing of note<i class=\"denied\"></i>something denied"
               "<i class=\"flagged\"></i>a flagged change<i class=\"open\"></i>no end recorded</p></div>\n");
}
