/* The symbols by which HotSpot is recognised and read. */
#pragma once

#define HOTSPOT_EXPORTS(X)                                                                         \
    X(gHotSpotVMStructs)                                                                           \
    X(gHotSpotVMStructEntryArrayStride)                                                            \
    X(gHotSpotVMStructEntryTypeNameOffset)                                                         \
    X(gHotSpotVMStructEntryFieldNameOffset)                                                        \
    X(gHotSpotVMStructEntryOffsetOffset)                                                           \
    X(gHotSpotVMStructEntryAddressOffset)                                                          \
    X(gHotSpotVMTypes)                                                                             \
    X(gHotSpotVMTypeEntryArrayStride)                                                              \
    X(gHotSpotVMTypeEntryTypeNameOffset)                                                           \
    X(gHotSpotVMTypeEntrySizeOffset)
