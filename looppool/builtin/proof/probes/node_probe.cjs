// Has jest, vitest and Node's own test runner write down each test's result.
//
// looppool has every Node process load this first, by NODE_OPTIONS, and so finds a runner behind
// `npm test` or `make`. A runner that a test starts is left alone.
"use strict";
const fs = require("fs");
const path = require("path");

const folder = process.env.LOOPPOOL_RESULTS;
const script = process.argv[1] || "";

function resultsFile(suffix) {
  delete process.env.LOOPPOOL_RESULTS;
  return path.join(folder, `${Date.now()}000000-${process.pid}${suffix}`);
}

function values(words, option) {
  return words.filter((word) => word === option || word.startsWith(`${option}=`));
}

function addArguments(...words) {
  const end = process.argv.indexOf("--");
  process.argv.splice(end < 0 ? process.argv.length : end, 0, ...words);
}

function usesNodeTest() {
  if (!process.allowedNodeEnvironmentFlags.has("--test-reporter")) return false;
  if (process.execArgv.includes("--test")) return true;
  const isOwn = fs.existsSync(script) && fs.statSync(script).isFile() && !script.includes("node_modules");
  return isOwn && /["']node:test["']/.test(fs.readFileSync(script, "utf8"));
}

// Node has read its own options by now, so it is started again with one more reporter.
function restartWithReporter() {
  const given = [...(process.env.NODE_OPTIONS || "").split(" "), ...process.execArgv];
  const isReadable = process.stdout.isTTY || parseInt(process.versions.node) >= 23;
  const usual = values(given, "--test-reporter").length ? [] : [`--test-reporter=${isReadable ? "spec" : "tap"}`];
  if (!values(given, "--test-reporter-destination").length) usual.push("--test-reporter-destination=stdout");
  const ours = [
    `--test-reporter=${path.join(__dirname, "node_reporter.cjs")}`,
    `--test-reporter-destination=${resultsFile(".jsonl")}`,
  ];
  const words = [...usual, ...process.execArgv, ...ours, ...process.argv.slice(1)];
  const done = require("child_process").spawnSync(process.execPath, words, { stdio: "inherit" });
  process.exit(done.status === null ? 1 : done.status);
}

if (folder && require("worker_threads").isMainThread) {
  if (/\/(jest(\.js)?|react-scripts\/scripts\/test\.js)$/.test(script)) {
    if (!process.argv.some((word) => /^--(json|outputFile)/.test(word))) {
      addArguments("--json", `--outputFile=${resultsFile(".json")}`);
    }
  } else if (/\/vitest(\.mjs)?$/.test(script)) {
    if (!process.argv.some((word) => /^--outputFile(=|$|\.json)/.test(word))) {
      const usual = values(process.argv, "--reporter").length ? [] : ["--reporter=default"];
      addArguments(...usual, "--reporter=json", `--outputFile.json=${resultsFile(".json")}`);
    }
  } else if (usesNodeTest()) {
    restartWithReporter();
  }
}
