// Compiles the contracts into the committed artifacts. With --check, only compares.
import { existsSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import solc from "solc";

const here = dirname(fileURLToPath(import.meta.url));
const targets = { src: "../trustlayer/artifacts", test: "../tests/contracts/artifacts" };
const settings = {
  evmVersion: "cancun", // the newest fork that pyrevm runs
  viaIR: true,
  optimizer: { enabled: true, runs: 200 },
  metadata: { appendCBOR: false }, // so that a changed comment leaves the bytecode alone
  outputSelection: { "*": { "*": ["abi", "evm.bytecode.object"] } },
};

function read(path) {
  return readFileSync(join(here, path.startsWith("@") ? "node_modules" : "", path), "utf8");
}

function compile(folder) {
  const paths = readdirSync(join(here, folder))
    .filter((name) => name.endsWith(".sol"))
    .map((name) => `${folder}/${name}`);
  const sources = Object.fromEntries(paths.map((path) => [path, { content: read(path) }]));
  const input = JSON.stringify({ language: "Solidity", sources, settings });
  const output = JSON.parse(solc.compile(input, { import: (path) => ({ contents: read(path) }) }));

  const problems = (output.errors ?? []).filter(
    ({ severity, sourceLocation }) => severity === "error" || sourceLocation?.file.startsWith("src/"),
  );
  if (problems.length > 0) {
    console.error(problems.map((problem) => problem.formattedMessage).join("\n"));
    process.exit(1);
  }
  return paths.flatMap((path) => Object.entries(output.contracts[path]));
}

for (const [folder, target] of Object.entries(targets)) {
  for (const [name, { abi, evm }] of compile(folder)) {
    const file = join(here, target, `${name}.json`);
    const artifact = { compiler: solc.version(), abi, bytecode: `0x${evm.bytecode.object}` };
    const text = `${JSON.stringify(artifact, null, 1)}\n`;
    if (!process.argv.includes("--check")) {
      writeFileSync(file, text);
    } else if (!existsSync(file) || readFileSync(file, "utf8") !== text) {
      console.error(`${name}.json is not what the sources compile to: run \`make contracts\``);
      process.exitCode = 1;
    }
  }
}
