// Compiles the contracts into the committed artifacts. With --check, only compares.
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { compile, here, standardInput, version } from "./compiler.js";

const targets = {
  src: "../trustlayer/artifacts",
  audit: "../simulations/audit/contracts/artifacts",
  examples: "../examples",
  test: "../tests/contracts/artifacts",
};

function contracts(folder) {
  const input = standardInput(folder);
  const output = compile(input);
  const problems = (output.errors ?? []).filter(
    ({ severity, sourceLocation }) => severity === "error" || /^(src|audit|examples)\//.test(sourceLocation?.file),
  );
  if (problems.length > 0) {
    console.error(problems.map((problem) => problem.formattedMessage).join("\n"));
    process.exit(1);
  }
  return Object.keys(input.sources).flatMap((path) => Object.entries(output.contracts[path]));
}

for (const [folder, target] of Object.entries(targets)) {
  for (const [name, { abi, evm }] of contracts(folder)) {
    const file = join(here, target, `${name}.json`);
    const text = `${JSON.stringify({ compiler: version, abi, bytecode: `0x${evm.bytecode.object}` }, null, 1)}\n`;
    if (!process.argv.includes("--check")) {
      writeFileSync(file, text);
    } else if (!existsSync(file) || readFileSync(file, "utf8") !== text) {
      console.error(`${name}.json is not what the sources compile to: run \`make contracts\``);
      process.exitCode = 1;
    }
  }
}
