// The tests share one process, and so one browser and one set of profiles.

import { after } from "node:test";
import { closeBrowser } from "./browser";
import { makeUp } from "./warpath";

makeUp(
  "job",
  "night",
  "crowd",
  "hostile",
  "counted",
  "pinned",
  "stepping",
  "model",
  "pooled",
  "light",
  "uneven",
  "empty",
);
after(closeBrowser);
