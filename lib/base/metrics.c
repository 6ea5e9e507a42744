#include "lib/base/metrics.h"

void metrics_family(GString *out, const char *name, const char *type, const char *help)
{
    g_string_append_printf(out, "# HELP %s %s\n# TYPE %s %s\n", name, help, name, type);
}

static void append_value(GString *out, double value)
{
    char number[G_ASCII_DTOSTR_BUF_SIZE];
    g_string_append_printf(out, " %s\n", g_ascii_formatd(number, sizeof number, "%.15g", value));
}

void metrics_labelled(GString *out, const char *name, const char *label, const char *label_value,
                      double value)
{
    g_autoptr(GString) escaped = g_string_new(label_value);
    g_string_replace(escaped, "\\", "\\\\", 0);
    g_string_replace(escaped, "\"", "\\\"", 0);
    g_string_replace(escaped, "\n", "\\n", 0);
    g_string_append_printf(out, "%s{%s=\"%s\"}", name, label, escaped->str);
    append_value(out, value);
}

static void single(GString *out, const char *name, const char *type, const char *help, double value)
{
    metrics_family(out, name, type, help);
    g_string_append(out, name);
    append_value(out, value);
}

void metrics_counter(GString *out, const char *name, const char *help, double value)
{
    single(out, name, "counter", help, value);
}

void metrics_gauge(GString *out, const char *name, const char *help, double value)
{
    single(out, name, "gauge", help, value);
}
