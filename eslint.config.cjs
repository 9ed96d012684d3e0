const js = require("@eslint/js");
const globals = require("globals");

module.exports = [
  js.configs.recommended,
  { files: ["crates/ui/assets/*.js"], languageOptions: { globals: globals.browser } },
  {
    files: ["tests/support/*.{js,cjs}"],
    languageOptions: { sourceType: "commonjs", globals: globals.node },
  },
];
