// The page that the collector serves.

import "uplot/dist/uPlot.min.css";
import "./styles/app.css";
import "./styles/account.css";
import { type ComponentType, render } from "preact";
import { useEffect } from "preact/hooks";
import { useAccount } from "./app/account";
import { go, Route, useRoute } from "./app/route";
import { CiPage } from "./pages/ci";
import { ComparePage } from "./pages/compare";
import { ExplorePage } from "./pages/explore";
import { FilesPage, routeToStored } from "./pages/files";
import { HistoryPage } from "./pages/history";
import type { ViewProps } from "./pages/merge_views";
import { SignInPage } from "./pages/sign_in";
import { StartPage } from "./pages/start";
import { AccountButton } from "./parts/account";
import { FixedTimes } from "./parts/fixed_times";
import { Guard, pageFailure } from "./parts/guard";
import { Link } from "./parts/link";
import { Logo, restoreTheme, ThemeButton } from "./parts/theme";
import { dropTarget, FileButton, useUploads } from "./parts/uploads";

interface Page {
  name: string;
  title: string;
  view: ComponentType<ViewProps>;
  /** It shows a selection of profiles, which goes along from one such page to another. */
  selects?: boolean;
}

const PAGES: Page[] = [
  { name: "", title: "Services", view: StartPage },
  { name: "explore", title: "Explore", view: ExplorePage, selects: true },
  { name: "compare", title: "Compare", view: ComparePage, selects: true },
  { name: "ci", title: "CI", view: CiPage },
  { name: "files", title: "Files", view: FilesPage },
  { name: "history", title: "History", view: HistoryPage },
];

function App() {
  const account = useAccount();
  const route = useRoute();
  const page = PAGES.find(({ name }) => name === route.get("page")) ?? PAGES[0];
  useEffect(() => {
    document.title = [route.get("query"), page.title, "Kiln"].filter(Boolean).join(" · ");
  }, [route]);

  const uploads = useUploads(route, (stored) => go(routeToStored(stored)));

  return (
    <div class="app" {...dropTarget(uploads.take)}>
      <header>
        <Link class="logo" to={Route.of({})}>
          <Logo />
        </Link>
        <nav>
          {PAGES.map((other) => (
            <Link
              key={other.name}
              current={other === page}
              to={Route.of({ page: other.name, ...(other.selects && route.filtered) })}
            >
              {other.title}
            </Link>
          ))}
        </nav>
        <span class="end">
          <FileButton label="Open files…" onFiles={uploads.take} />
          <ThemeButton />
          <AccountButton account={account} />
        </span>
      </header>
      <main key={account.state === "in" && account.caller?.id}>
        {account.state === "asking" && <progress class="connecting" aria-label="Connecting" />}
        {account.state === "out" && <SignInPage reason={account.reason} />}
        {account.state === "in" && (
          <>
            {uploads.status}
            <Guard fallback={pageFailure}>
              <FixedTimes route={route} needsRange={page.selects}>
                {(fixed) => <page.view route={fixed} />}
              </FixedTimes>
            </Guard>
          </>
        )}
      </main>
    </div>
  );
}

restoreTheme();
render(<App />, document.body);
