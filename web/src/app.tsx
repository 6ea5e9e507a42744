// The page that the collector serves.

import "uplot/dist/uPlot.min.css";
import "./styles/app.css";
import "./styles/account.css";
import { type ComponentType, render } from "preact";
import { useEffect, useLayoutEffect } from "preact/hooks";
import type { UploadAnswer } from "./api/types";
import { useAccount } from "./app/account";
import { go, Route, useRoute } from "./app/route";
import { upload, useTask } from "./app/task";
import { CiPage } from "./pages/ci";
import { ComparePage } from "./pages/compare";
import { ExplorePage } from "./pages/explore";
import { HistoryPage } from "./pages/history";
import type { ViewProps } from "./pages/merge_views";
import { SignInPage } from "./pages/sign_in";
import { StartPage } from "./pages/start";
import { AccountButton } from "./parts/account";
import { dropTarget, FileButton } from "./parts/files";
import { FixedTimes } from "./parts/fixed_times";
import { Link } from "./parts/link";
import { Notices } from "./parts/notices";
import { Logo, restoreTheme, ThemeButton } from "./parts/theme";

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
  { name: "history", title: "History", view: HistoryPage },
];

function App() {
  const account = useAccount();
  const route = useRoute();
  const page = PAGES.find(({ name }) => name === route.get("page")) ?? PAGES[0];
  useEffect(() => {
    document.title = [route.get("query"), page.title, "Kiln"].filter(Boolean).join(" · ");
  }, [route]);

  const [uploading, start] = useTask<UploadAnswer>();
  const open = (file: File) =>
    start(async (signal) => {
      const answer = await upload(file, signal);
      const { query, type, from, to } = answer;
      go(Route.of({ page: "explore", query, type, from, to }));
      return answer;
    });
  useLayoutEffect(() => {
    if (uploading.error) uploading.cancel();
  }, [route]);
  const uploadIsShown = !uploading.data || uploading.data.query === route.get("query");

  return (
    <div class="app" {...dropTarget(open)}>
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
          <FileButton label="Open a file…" onFile={open} />
          <ThemeButton />
          <AccountButton account={account} />
        </span>
      </header>
      <main key={account.state === "in" && account.caller?.id}>
        {uploadIsShown && <Notices of={uploading} />}
        {account.state === "asking" && <progress class="connecting" aria-label="Connecting" />}
        {account.state === "out" && <SignInPage reason={account.reason} />}
        {account.state === "in" && (
          <FixedTimes route={route} needsRange={page.selects}>
            {(fixed) => <page.view route={fixed} />}
          </FixedTimes>
        )}
      </main>
    </div>
  );
}

restoreTheme();
render(<App />, document.body);
