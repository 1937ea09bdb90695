#!/usr/bin/env node
// solc with the project's settings. Run as a program, it answers like a native solc as far as Slither needs.
import { readdirSync, readFileSync, realpathSync } from "node:fs";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import solc from "solc";

export const here = dirname(fileURLToPath(import.meta.url));
export const version = solc.version();

const settings = {
  evmVersion: "cancun", // the newest hardfork that every engine runs
  viaIR: true,
  optimizer: { enabled: true, runs: 200 },
  metadata: { appendCBOR: false }, // so that a changed comment leaves the bytecode alone
  outputSelection: { "*": { "*": ["abi", "evm.bytecode.object"] } },
};

function read(path) {
  return readFileSync(join(here, path.startsWith("@") ? "node_modules" : "", path), "utf8");
}

export function standardInput(folder) {
  const names = readdirSync(join(here, folder)).filter((name) => name.endsWith(".sol"));
  const sources = names.map((name) => [`${folder}/${name}`, { content: read(`${folder}/${name}`) }]);
  return { language: "Solidity", sources: Object.fromEntries(sources), settings };
}

export function compile(input) {
  return JSON.parse(solc.compile(JSON.stringify(input), { import: (path) => ({ contents: read(path) }) }));
}

if (realpathSync(process.argv[1]) === fileURLToPath(import.meta.url)) {
  if (process.argv.includes("--version")) {
    console.log(`Version: ${version}`);
  } else {
    const wanted = ["abi", "devdoc", "userdoc", "evm.bytecode", "evm.deployedBytecode", "evm.methodIdentifiers"];
    const outputSelection = { "*": { "*": wanted, "": ["ast"] } };
    const input = { ...JSON.parse(readFileSync(0, "utf8")), settings: { ...settings, outputSelection } };
    console.log(JSON.stringify(compile(input)));
  }
}
