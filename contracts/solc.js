#!/usr/bin/env node
// npm's solc, answering like a native one as far as forge needs: `forge test --use contracts/solc.js`.
import { readFileSync } from "node:fs";
import solc from "solc";

const isVersion = process.argv.includes("--version");
console.log(isVersion ? `Version: ${solc.version()}` : solc.compile(readFileSync(0, "utf8")));
