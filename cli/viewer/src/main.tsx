import { render } from "preact";
import { followAddress } from "./address";
import { load } from "./load";
import { App } from "./app";

// This script comes before the data, so that it still runs in a file whose end is missing.
addEventListener("DOMContentLoaded", () => {
  const root = document.getElementById("app")!;
  root.replaceChildren();
  render(<p class="empty">Loading the profile…</p>, root);
  followAddress();
  load().then(
    () => render(<App />, root),
    () =>
      render(
        <p class="empty">
          The profile cannot be loaded: this file is cut short or damaged, or its server has stopped.
        </p>,
        root,
      ),
  );
});
