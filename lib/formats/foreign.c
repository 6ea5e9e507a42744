#include "lib/formats/foreign.h"

#define HEAD_BYTES 8192

#define MAGIC(text) text, sizeof(text) - 1
#define UNPACK(what, command) "not a profile but " what ": unpack it with `" command "`"
#define VIA_SPEEDSCOPE ": open it in speedscope and export it"
#define FOLD(script) ": fold it with FlameGraph's `" script " FILE`"
#define NO_STACKS ", which holds objects and not call stacks"
#define UTF16 "UTF-16 text, not UTF-8: convert it with iconv -f UTF-16 -t UTF-8"
#define PERF_DATA "perf's binary perf.data: convert it with `perf script -i FILE > perf.txt`"
#define GPERFTOOLS ": convert it with `pprof -proto PROGRAM FILE > profile.pb.gz`"

static const struct {
    const char *magic;
    size_t length;
    const char *description;
    size_t offset;
} BINARIES[] = {
    {MAGIC("PERFILE2"), PERF_DATA},
    {MAGIC("2ELIFREP"), PERF_DATA},
    {MAGIC("SIMPLEPERF\1"), "simpleperf's report: run its pprof_proto_generator.py on perf.data"},
    {MAGIC("Nettrace\x14"), "a .NET trace: convert it with `dotnet-trace convert --format "
                            "Speedscope FILE`"},
    {MAGIC("Nettrace\0"), "a .NET trace: convert it with `dotnet-trace convert --format "
                          "Speedscope FILE`"},
    {MAGIC("JAVA PROFILE 1.0"),
     "a Java heap dump (hprof)" NO_STACKS ": record allocations with `jcmd PID JFR.start "
     "settings=profile`"},
    {MAGIC("go1.7 heap dump\n"), "a Go heap dump" NO_STACKS ": fetch /debug/pprof/heap"},
    {MAGIC(" trace\0"),
     "a Go execution trace: convert it with `go tool trace -pprof=sched FILE > sched.pprof`", 7},
    {MAGIC("gmon\1\0"), "gprof's gmon.out, which has callers but no stacks: record the program "
                        "with `kiln record`"},
    {MAGIC("\0\0\0\0\0\0\0\0\3\0\0\0\0\0\0\0"), "a gperftools CPU profile" GPERFTOOLS},
    {MAGIC("memray\0"), "a Memray capture: see it with `memray flamegraph FILE`"},
    {MAGIC("\xfb\x29\x03"), "Python's pstats: convert it with `flameprof --format log FILE`"},
    {MAGIC("\xfb\xa9\x03"), "Python's pstats: convert it with `flameprof --format log FILE`"},
    {MAGIC("{\x29\x03"), "Python's pstats: convert it with `flameprof --format log FILE`"},
    {MAGIC("{\xa9\x03"), "Python's pstats: convert it with `flameprof --format log FILE`"},
    {MAGIC("\177ELF"), "not a profile but a program or a core dump (ELF)"},
    {MAGIC("SQLite format 3\0"), "not a profile but an SQLite database"},
    {MAGIC("\x89PNG"), "not a profile but a PNG image"},
    {MAGIC("\xff\xd8\xff"), "not a profile but a JPEG image"},
    {MAGIC("GIF89a"), "not a profile but a GIF image"},
    {MAGIC("WEBPVP8"), "not a profile but a WebP image", 8},
    {MAGIC("%PDF-"), "not a profile but a PDF document"},
    {MAGIC("PK\3\4"), UNPACK("a zip archive", "unzip FILE")},
    {MAGIC("\x28\xb5\x2f\xfd"), UNPACK("zstd data", "zstd -d FILE")},
    {MAGIC("\3757zXZ\0"), UNPACK("xz data", "xz -d FILE")},
    {MAGIC("1AY&SY"), UNPACK("bzip2 data", "bzip2 -d FILE"), 4},
    {MAGIC("\4\x22\x4d\x18"), UNPACK("lz4 data", "lz4 -d FILE")},
    {MAGIC("7z\xbc\xaf"), UNPACK("a 7-Zip archive", "7z x FILE")},
    {MAGIC("\x1f\x8b"), UNPACK("data that was gzipped twice", "gunzip < FILE")},
    {MAGIC("ustar\0"), UNPACK("a tar archive", "tar xf FILE"), 257},
    {MAGIC("ustar  \0"), UNPACK("a tar archive", "tar xf FILE"), 257},
    {MAGIC("\xff\xfe"), UTF16},
    {MAGIC("\xfe\xff"), UTF16},
};

/* The first that matches wins. */
static const struct {
    const char *pattern;
    const char *description;
} TEXTS[] = {
    {"\\A(?:[ -~]\\x00){3}|\\A(?:\\x00[ -~]){3}", UTF16},
    {"\\A\\s*(?:<\\?xml[^>]*>\\s*)?<trace-query-result",
     "an Instruments export: fold it with `inferno-collapse-xctrace FILE`"},
    {"(?i)\\A\\s*(?:<[?!][^>]*>\\s*)*<svg\\b",
     "not a profile but an SVG picture: use the stacks that it was drawn from"},
    {"(?i)\\A\\s*<(?:!doctype html|!--|(?:html|head|body|title|h[1-6]|p|pre|div|center)[ >])",
     "not a profile but an HTML page"},
    {"\\A\\s*<\\?xml", "not a profile but XML"},
    {"\\AHTTP/[12]", "not a profile but an HTTP answer with its headers: save only the body"},

    {"\\A\\s*\\{\\s*\"snapshot\"\\s*:",
     "a V8 heap snapshot" NO_STACKS ": open it in Chrome's DevTools"},
    {"\\A\\s*\\{\\s*\"head\"\\s*:", "a V8 heap profile, or an old CPU profile" VIA_SPEEDSCOPE},
    {"\\A\\s*[[{][\\s\\S]*\"(?:traceEvents|ph)\"\\s*:", "a Chrome trace" VIA_SPEEDSCOPE},
    {"\\A\\s*\\{[\\s\\S]*\"(?:stackwalk|breakpadId|preprocessedProfileVersion)\"",
     "a Firefox profile" VIA_SPEEDSCOPE},
    {"\\A\\s*\\{\\s*\"version\"\\s*:[^{]*\"mode\"\\s*:", "a stackprof profile" VIA_SPEEDSCOPE},
    {"\\A\\s*\\{\\s*\"version\"\\s*:[^{]*\"recording\"\\s*:", "a Safari timeline" VIA_SPEEDSCOPE},
    {"\\A\\s*\\{\\s*\"recording\"\\s*:", "the output of jfr print: use the .jfr file itself"},
    {"\\A\\s*(?:\\[\\s*)*(?:\\{\\s*[\"}]|(?<=\\[)\\s*\")",
     "not a profile but JSON: of that, Kiln reads speedscope files and V8's .cpuprofile"},

    {"\\A# callgrind format|^events: .*\\n(?:.*\\n)*?(?:fl|fn|ob)=",
     "callgrind's output" VIA_SPEEDSCOPE},
    {"\\Adesc: .*\\ncmd: .*\\ntime_unit: ", "Massif's output: see it with `ms_print FILE`"},
    {"\\A--- symbol\\n", "the output of jeprof --raw: fold it with `jeprof --collapsed FILE`"},
    {"^    - +\\S.* \\(\\d+\\)\\n +\\d+$", "the output of a BCC tool: run it with -f, which folds"},
    {"\\Av8-version,", "a V8 log: run node with --cpu-prof in place of --prof"},
    {"\\Aheap profile: .*@ *(?:heapprofile|heap_v2|growth)",
     "a gperftools heap profile" GPERFTOOLS},
    {"\\A(?:heap profile: |\\w+ profile: total \\d|--- (?:mutex|contention):)",
     "the text form of a Go profile: fetch it without debug=1"},
    {"^goroutine \\d+ .*\\[.*\\]:",
     "a dump of goroutines: fetch /debug/pprof/goroutine without debug=2"},
    {"^ *flat +flat% +sum%|^-{11}\\+-{20}",
     "a report from pprof: use the profile itself, or `go tool pprof -proto`"},
    {"^Full thread dump |^\\s+java\\.lang\\.Thread\\.State: ",
     "a Java thread dump" FOLD("stackcollapse-jstack.pl")},
    {"^--- (?:Execution profile ---|\\d+ \\w+ \\([\\d.]+%\\), \\d+ samples?)",
     "async-profiler's text report: run it with `-o jfr` or `-o collapsed`"},
    {"^jdk\\.\\w+ \\{", "the output of jfr print: use the .jfr file itself"},
    {"^#\\d+ +(?:0x[0-9a-f]+ in )?\\S+ \\(", "gdb's backtraces" FOLD("stackcollapse-gdb.pl")},
    {"\\AAnalysis of sampling ", "the output of macOS's sample" FOLD("stackcollapse-sample.awk")},
    {"^# +(?:Overhead|Children) ", "a report from perf: use the output of `perf script`"},
    {"^ +ncalls +tottime ", "a report from Python's cProfile: record with `py-spy record -f raw`"},
    {"^# (?:HELP \\w+ |TYPE \\w+ "
     "(?:counter|gauge|histogram|summary|untyped))|^\\w+\\{\\w+=\".*\\} ",
     "not a profile but Prometheus metrics"},
};

const char *foreign_binary(GBytes *bytes)
{
    size_t size;
    const char *data = g_bytes_get_data(bytes, &size);
    for (size_t i = 0; i < G_N_ELEMENTS(BINARIES); i++)
        if (size >= BINARIES[i].offset + BINARIES[i].length &&
            memcmp(data + BINARIES[i].offset, BINARIES[i].magic, BINARIES[i].length) == 0)
            return BINARIES[i].description;
    return NULL;
}

const char *foreign_text(Span text)
{
    Span head = span_head(text, HEAD_BYTES);
    for (size_t i = 0; i < G_N_ELEMENTS(TEXTS); i++) {
        g_autoptr(GRegex) regex =
            g_regex_new(TEXTS[i].pattern, G_REGEX_RAW | G_REGEX_MULTILINE, 0, NULL);
        if (g_regex_match_full(regex, head.start, span_length(head), 0, 0, NULL, NULL))
            return TEXTS[i].description;
    }
    return NULL;
}
