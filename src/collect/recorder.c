#include "collect/recorder.h"

#include "base/clock.h"
#include "base/units.h"
#include "count/instruments.h"
#include "record/counters.h"
#include "record/interpret.h"
#include "record/phases.h"
#include "record/retention.h"
#include "record/waits.h"

#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

constexpr int64_t COMMIT_INTERVAL_NS = 400 * NS_PER_MS;
constexpr int64_t COUNTERS_INTERVAL_NS = NS_PER_S;
constexpr int64_t SETTLING_NS = NS_PER_MS / 2;
constexpr int64_t PROGRESS_INTERVAL_NS = 200 * NS_PER_MS;

enum {
    RECORDER_PRECEDENCE = 10,
    IDLE_MS = 200,
    DRAIN_MS = 20,
    RETRY_MS = 5,
    RECORDS_BETWEEN_CHORES = 4096
};

typedef struct {
    SamplerSetup *setup;
    Library *library;
    Tracks tracks;
    Interpreter *interpreter;
    Namer *namer;
    Ledger *ledger; /* nullptr only while nothing is being sampled */
    Bounds bounds;
    Phases phases;
    Instruments instruments;
    int64_t last_tick_ns;
    int64_t committed_ns, progress_ns;
    bool is_on, has_halted;
    Message awaited; /* an ASK_FLUSH or ASK_FINISH that is not yet answered */
    bool is_awaited;
} Recorder;

static void tell(Recorder *recorder, MessageKind kind, uint32_t sequence, int64_t number,
                 const char *text)
{
    Message message = {kind, sequence, number, ""};
    g_strlcpy(message.text, text, sizeof message.text);
    message_send(recorder->setup->socket, &message);
}

static void set_on(Recorder *recorder, bool is_on)
{
    if (recorder->ledger) {
        if (!is_on)
            instruments_stop(&recorder->instruments);
        cost_read_cpu(&recorder->ledger->cost, recorder->is_on);
        recorder->ledger->is_dirty = true;
        if (is_on || recorder->is_on) {
            counters_record(recorder->ledger, recorder->is_on);
            phases_begin(&recorder->phases, recorder->ledger, is_on, nullptr);
        }
        if (!is_on)
            ledger_end_spans(recorder->ledger);
    }
    recorder->is_on = is_on;
    recorder->has_halted &= !is_on;
}

static bool switch_store(Recorder *recorder, const Message *request, GError **error)
{
    set_on(recorder, false);
    Ledger *ledger = nullptr;
    if (*request->text && !(ledger = ledger_open(request->text, request->number, &recorder->tracks,
                                                 recorder->namer, error)))
        return false;
    phases_end(&recorder->phases, recorder->ledger);
    g_clear_pointer(&recorder->ledger, ledger_close);
    recorder->ledger = ledger;
    recorder->has_halted = false;
    return true;
}

static int64_t count_threads_wanting_more(Recorder *recorder)
{
    int64_t count = 0;
    FOR_EACH_TRACK (&recorder->tracks, track)
        count += track->may_improve;
    return count;
}

static void handle_message(Recorder *recorder, const MessageRecord *record)
{
    const Message *request = &record->message;
    g_autoptr(GError) error = nullptr;
    int64_t answer = 0;
    instruments_drain(&recorder->instruments, record->at_ns);
    instruments_heed(&recorder->instruments, record);
    switch (request->kind) {
    case TELL_FAILED:
        message_send(recorder->setup->socket, request);
        return;
    case ASK_ATTACH:
        recorder->tracks.first_pid = recorder->tracks.first_pid ?: (pid_t)request->number;
        break;
    case ASK_KEEP:
        recorder->bounds.keep_us = request->number / NS_PER_US;
        break;
    case ASK_LIMIT:
        recorder->bounds.limit_bytes = request->number;
        break;
    case ASK_ARM:
        instruments_start(&recorder->instruments, recorder->ledger);
        break;
    case ASK_ON:
    case ASK_OFF:
        if (request->number == FORGET_PHASE && recorder->ledger)
            phases_cut(&recorder->phases, recorder->ledger, false);
        /*
         * Or the first event, which comes before the first tick ends, would be taken for the start.
         */
        if (request->kind == ASK_ON && instruments_are_open(&recorder->instruments))
            ledger_time_us(recorder->ledger, record->at_ns);
        set_on(recorder, request->kind == ASK_ON);
        break;
    case ASK_SWEEP:
        ledger_add_sweep(recorder->ledger, request->number);
        answer = count_threads_wanting_more(recorder);
        break;
    case ASK_MARK:
        ledger_write_spans(recorder->ledger); /* so that no count straddles it */
        ledger_add_mark(recorder->ledger, request->text,
                        recorder->is_on && recorder->last_tick_ns ? recorder->last_tick_ns
                                                                  : record->at_ns);
        phases_begin(&recorder->phases, recorder->ledger, recorder->is_on, request->text);
        break;
    case ASK_STORE:
        switch_store(recorder, request, &error);
        break;
    case ASK_DEBUG_PATH:
        namer_set_debug_path(recorder->namer, request->text);
        break;
    case ASK_FINISH:
    case ASK_FLUSH:
        if (request->kind == ASK_FINISH) {
            set_on(recorder, false);
            phases_end(&recorder->phases, recorder->ledger);
        } else if (recorder->ledger && !recorder->is_on) {
            phases_cut(&recorder->phases, recorder->ledger, true);
        }
        if (recorder->ledger)
            ledger_settle(recorder->ledger);
        recorder->awaited = *request;
        recorder->is_awaited = true;
        recorder->progress_ns = record->at_ns;
        return;
    default:
        break;
    }
    tell(recorder, error ? TELL_FAILED : TELL_DONE, request->sequence, answer,
         error ? error->message : "");
}

static void handle_name(Recorder *recorder, const NameRecord *record)
{
    Track *track = record->subject->recorded;
    if (!track) {
        track = tracks_add(&recorder->tracks, record->subject, record->name, record->at_ns);
        ledger_update_thread(recorder->ledger, track);
        return;
    }
    if (!track->has_runtime_name)
        ledger_rename(recorder->ledger, track, record->name, record->at_ns);
    if (track->subject->tid == track->subject->pid &&
        process_track_refresh(track->process, track->subject->tid))
        ledger_update_process(recorder->ledger, track->process);
}

/* Not all the way, since a stop is heard of a moment after the call that it has restarted. */
static void drain_up_to(Recorder *recorder, int64_t at_ns)
{
    instruments_drain(&recorder->instruments, at_ns / SETTLING_NS * SETTLING_NS - SETTLING_NS);
}

static void handle_capture(Recorder *recorder, const CaptureRecord *capture)
{
    Track *track = capture->subject->recorded;
    cost_add_capture(&recorder->ledger->cost, capture);
    syscall_trace_note_stop(track, capture);
    /* A call that has ended before this capture is to have the stack of the last. */
    drain_up_to(recorder, capture->taken_ns);
    interpret_capture(recorder->interpreter, recorder->ledger, track, capture);
    capture->subject->may_repeat =
        track->is_plain_wait && instruments_allow_repeats(&recorder->instruments);
    if (capture->kind == CAPTURE_NOT_STOPPED && veto_needs_clock(capture->veto))
        relief_need_clock(&recorder->instruments.relief);
    if (recorder->is_on)
        counters_start_thread(track);
}

static void handle_record(Recorder *recorder, RecordType type, const void *record)
{
    Ledger *ledger = recorder->ledger;
    const TimeRecord *time = record;
    switch (type) {
    case RECORD_THREAD_NAME:
        handle_name(recorder, record);
        break;
    case RECORD_THREAD_END:
        if (recorder->is_on)
            counters_end_thread(ledger, time->subject->recorded, time->run_ns);
        if (ledger)
            ledger_end_thread(ledger, time->subject->recorded, time->from_ns);
        if (instruments_are_open(&recorder->instruments))
            tracks_make_stray(time->subject->recorded, clock_now_ns());
        else
            tracks_remove(&recorder->tracks, time->subject->recorded);
        break;
    case RECORD_CAPTURE:
        if (ledger) /* or else it is a stop that came after it was given up on */
            handle_capture(recorder, record);
        call_site_release(((const CaptureRecord *)record)->call_site);
        break;
    case RECORD_RUNNABLE:
        instruments_add_runnable(&recorder->instruments, ledger, record);
        if (recorder->is_on)
            counters_start_thread(time->subject->recorded);
        break;
    case RECORD_REPEAT:
        interpret_repeat(ledger, ((const RepeatRecord *)record)->subject->recorded, record);
        break;
    case RECORD_LOCK:
        waits_update_holder(ledger, ((const LockRecord *)record)->subject->recorded, record);
        break;
    case RECORD_TIME:
        instruments_add_time(&recorder->instruments, ledger, time);
        break;
    case RECORD_TICK:
        recorder->last_tick_ns = ((const TickRecord *)record)->until_ns;
        ledger_add_tick(ledger, record, recorder->instruments.rate_hz);
        instruments_add_tick(&recorder->instruments, record);
        break;
    case RECORD_MESSAGE:
        handle_message(recorder, record);
        break;
    }
}

static void ask_for_second_looks(Recorder *recorder)
{
    FOR_EACH_TRACK (&recorder->tracks, track) {
        if (track->wants_second_look)
            track->subject->wants_copy = true;
        /* A collector may have moved the lock from where it is being watched. */
        if (track->waits_in_runtime && track->is_open && track->current.state == STATE_LOCK_WAIT)
            waits_update_holder(recorder->ledger, track,
                                &(LockRecord){track->subject, recorder->last_tick_ns});
    }
}

/* With no `failure`, the file is at the limit that the user has set. */
static void halt(Recorder *recorder, const char *failure)
{
    recorder->setup->halt = true;
    if (recorder->has_halted)
        return;
    const char *path = recorder->ledger->path;
    g_autofree char *text =
        failure ? g_strdup_printf("collection has stopped, because %s cannot be written: %s; what "
                                  "came before is kept",
                                  path, failure)
                : g_strdup_printf("collection has stopped, because %s is at its limit of %s", path,
                                  size_format(recorder->bounds.limit_bytes).text);
    tell(recorder, TELL_HALTED, 0, !failure, text);
    recorder->has_halted = true;
}

/* True once nothing more can be done to bring the file up to date. */
static bool commit(Recorder *recorder)
{
    Ledger *ledger = recorder->ledger;
    if (recorder->is_on &&
        (recorder->is_awaited || clock_now_ns() - ledger->counted_ns > COUNTERS_INTERVAL_NS)) {
        counters_record(ledger, true);
        if (recorder->is_awaited)
            phases_cut(&recorder->phases, ledger, true);
        else
            phases_cut_if_due(&recorder->phases, ledger);
    }
    ask_for_second_looks(recorder);
    instruments_settle(&recorder->instruments);
    cost_read_cpu(&ledger->cost, recorder->is_on);
    bool has_room = retention_apply(ledger, &recorder->bounds);
    bool done = ledger_commit(ledger);
    if (done)
        recorder->committed_ns = clock_now_ns();
    const char *failure = writer_failure(ledger->writer);
    if (failure || (!has_room && recorder->is_on))
        halt(recorder, failure);
    return done || failure;
}

/* Names the frames, commits when it is time, and answers what waited for that. */
static void do_chores(Recorder *recorder)
{
    Ledger *ledger = recorder->ledger;
    const Message *awaited = &recorder->awaited;
    bool is_ready = recorder->is_awaited;
    if (ledger) {
        stacks_collect_names(ledger->stacks);
        int64_t now_ns = clock_now_ns();
        bool is_wanted = awaited->kind == ASK_FLUSH || !ledger->is_temporary;
        unsigned backlog = is_wanted ? namer_backlog(recorder->namer) : 0;
        const Image *image = namer_current_image(recorder->namer);
        if (is_ready && backlog && image && now_ns - recorder->progress_ns > PROGRESS_INTERVAL_NS) {
            tell(recorder, TELL_PROGRESS, awaited->sequence, backlog, image->path);
            recorder->progress_ns = now_ns;
        }
        is_ready &= backlog == 0;
        if (is_ready || now_ns - recorder->committed_ns > COMMIT_INTERVAL_NS)
            is_ready &= commit(recorder);
    }
    if (!is_ready)
        return;
    if (awaited->kind == ASK_FINISH)
        g_clear_pointer(&recorder->ledger, ledger_close);
    tell(recorder, TELL_DONE, awaited->sequence, awaited->number, "");
    recorder->is_awaited = false;
}

void recorder_run(SamplerSetup *setup)
{
    Recorder recorder = {.setup = setup, .library = library_new()};
    recorder.interpreter = interpreter_new(recorder.library);
    tracks_init(&recorder.tracks, recorder.library, interpreter_sites(recorder.interpreter));
    instruments_init(&recorder.instruments, setup, recorder.interpreter);
    recorder.namer = namer_new(setup->ring);
    /* Among a hundred busy threads, an equal share is too little to keep up. The namer can wait. */
    setpriority(PRIO_PROCESS, (id_t)gettid(), getpriority(PRIO_PROCESS, 0) - RECORDER_PRECEDENCE);

    while (recorder.awaited.kind != ASK_FINISH || recorder.is_awaited) {
        int type = 0, count = 0;
        int64_t start_ns = clock_now_ns();
        for (const void *record;
             count < RECORDS_BETWEEN_CHORES && (record = ring_peek(setup->ring, &type)); count++) {
            handle_record(&recorder, (RecordType)type, record);
            ring_consume(setup->ring);
        }
        if (count < RECORDS_BETWEEN_CHORES)
            drain_up_to(&recorder, start_ns);
        do_chores(&recorder);
        const PerfRings *rings = recorder.instruments.rig.rings;
        bool has_finished = recorder.awaited.kind == ASK_FINISH && !recorder.is_awaited;
        if (count < RECORDS_BETWEEN_CHORES && !has_finished)
            ring_wait(setup->ring, rings ? perf_rings_fd(rings) : -1,
                      recorder.is_awaited ? RETRY_MS
                      : rings             ? DRAIN_MS
                                          : IDLE_MS);
    }
    shutdown(setup->socket, SHUT_RDWR);

    namer_free(recorder.namer);
    instruments_clear(&recorder.instruments);
    tracks_clear(&recorder.tracks);
    interpreter_free(recorder.interpreter);
    library_free(recorder.library);
}
