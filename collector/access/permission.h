/* What a caller asks to do. */
#pragma once

typedef enum {
    PERMISSION_NONE,  /* for routes that hold no data, or that check each message themselves */
    PERMISSION_KNOWN, /* any valid token, whatever its rights */
    PERMISSION_READ,
    PERMISSION_WRITE,
    PERMISSION_AGENT,
    PERMISSION_PEER,  /* to read every namespace, as another collector does */
    PERMISSION_ADMIN, /* to read and to write every namespace */
} Permission;
