/* The process that parses ELF files: this program again, started with a hidden first argument. It
 * has no capabilities, cannot open anything, and reads only the descriptors that it is sent. */
#pragma once

/* Call first in main. In a parser child it serves requests and never returns; in any other process
 * it does nothing. */
void parser_child_run(int argc, char **argv);
