/* The symbols by which .NET is recognised and read. No file defines the last: one that holds the
 * core library is given it, with that library's major version as its value. */
#pragma once

#define DOTNET_EXPORTS(X) X(g_dacTable) X(DotNetRuntimeContractDescriptor) X(DotNetCoreLibrary)
