// A reporter for Node's own test runner, which writes a line of JSON for each test.
"use strict";
const fs = require("fs");
const path = require("path");

function statusOfFile(file, failed) {
  if (failed) return "broken";
  // A file that declares tests is reported in their place only if it ended before they ran.
  const text = fs.readFileSync(file, "utf8");
  return text.includes("node:test") && /^\s*(test|it|describe)\(/m.test(text) ? "skipped" : "passed";
}

module.exports = async function* (events) {
  const titles = [];
  const seen = new Map();
  let file = process.argv[1];
  for await (const { type, data } of events) {
    if (type === "test:start") titles.splice(data.nesting, Infinity, data.name);
    if (type === "test:start" && data.nesting === 0) file = data.file || file;
    if (type !== "test:pass" && type !== "test:fail") continue;
    const error = data.details && data.details.error;
    const message = error ? String((error.cause && error.cause.message) || error.message) : "";
    if (data.nesting === 0 && path.resolve(data.name) === file) {
      yield JSON.stringify({ name: file, status: statusOfFile(file, error), message }) + "\n";
      continue;
    }
    const status = data.skip || data.todo ? "skipped" : error ? "failed" : "passed";
    const isGroup = data.details && data.details.type === "suite";
    if (isGroup && (status === "passed" || (error && error.failureType === "subtestsFailed"))) continue;
    const name = [file, ...titles.slice(0, data.nesting), data.name].join("::");
    seen.set(name, (seen.get(name) || 0) + 1);
    const number = seen.get(name) > 1 ? `[${seen.get(name)}]` : "";
    yield JSON.stringify({ name: name + number, status, message }) + "\n";
  }
};
