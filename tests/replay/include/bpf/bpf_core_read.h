/* Stands in for libbpf's header. A walk reads none of the kernel's structures. */
#pragma once

#define preserve_access_index annotate("")
#define bpf_core_field_offset(field) 0
