/* The symbols by which .NET is recognised and read. */
#pragma once

#define DOTNET_EXPORTS(X)
