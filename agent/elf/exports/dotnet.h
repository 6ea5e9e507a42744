/* The symbols by which .NET is recognised and read. No file defines the last: one that tells the
 * runtime's major version is given it, with that as its value. */
#pragma once

#define DOTNET_EXPORTS(X) X(g_dacTable) X(DotNetRuntimeContractDescriptor) X(DotNetVersion)
