// Runs Slither, which must be on the PATH, over the sources. docs/contracts.md explains what it is told to pass over.
import { spawnSync } from "node:child_process";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { here, standardInput } from "./compiler.js";

const folder = mkdtempSync(join(tmpdir(), "slither-"));
const input = join(folder, "input.json");
writeFileSync(input, JSON.stringify(standardInput("src")));
const options = ["--compile-force-framework", "solc-json", "--solc", join(here, "compiler.js")];
const { status, error } = spawnSync("slither", [input, ...options, ...process.argv.slice(2)], { cwd: here, stdio: "inherit" });
rmSync(folder, { recursive: true });
if (error) console.error(`slither did not start: ${error.message}`);
process.exit(status ?? 1);
