// ESLint's configuration. `make lint` runs it from the top directory, to which the paths are relative.

import js from "@eslint/js";
import { defineConfig, globalIgnores } from "eslint/config";
import globals from "globals";

// A fixed list of files that are not linted. Add none.
const EXCLUDED_FILES = [
  "src/export/page/data.js",
  "src/export/page/flame.js",
  "src/export/page/frames.js",
  "src/export/page/main.js",
  "src/export/page/measure.js",
  "src/export/page/plot.js",
  "src/export/page/tables.js",
  "src/export/page/timeline.js",
  "src/export/page/words.js",
  "tests/targets/work.js",
];
const PAGE_SCRIPTS = "src/export/page/**/*.js";

export default defineConfig([
  globalIgnores(["build/", ...EXCLUDED_FILES]),
  js.configs.recommended,
  { ignores: [PAGE_SCRIPTS], languageOptions: { globals: globals.node } },
  {
    // These are concatenated into one script. tsc checks the names that they share.
    files: [PAGE_SCRIPTS],
    languageOptions: { sourceType: "script", globals: globals.browser },
    rules: { "no-undef": "off", "no-unused-vars": ["error", { vars: "local" }] },
  },
]);
