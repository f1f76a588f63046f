/* Polls threads through /proc, to learn where they sleep before any is stopped: see probation.h. */
#pragma once

#include "sample/looker.h"

typedef enum {
    SURVEY_ONCE,     /* one poll of each thread, within a tick */
    SURVEY_BRIEF,    /* before a tick, and within a budget */
    SURVEY_SWEEP,    /* until each thread can be stopped once */
    SURVEY_THOROUGH, /* before collection starts */
} SurveyKind;

/* `threads` is an array of Watched, of which those from index `first` on are polled. False if none
 * had to be. */
bool survey_run(Looker *looker, const GPtrArray *threads, guint first, SurveyKind kind);

/*
 * A thread that has had a burst of unobserved sleeps may make a large transfer now and then. This
 * polls each such among `threads` once. If it returns true, it is to be called again between ticks,
 * after SEARCH_INTERVAL_NS.
 */
bool survey_search(Looker *looker, const GPtrArray *threads);
constexpr int64_t SEARCH_INTERVAL_NS = 150'000;
