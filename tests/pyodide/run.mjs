// Starts Pyodide in the folder that check.py has prepared, and hands over to inside.py.
import { readdirSync } from "node:fs";
import { resolve } from "node:path";
import { loadPyodide } from "pyodide";

const pyodide = await loadPyodide();
const wheels = readdirSync("wheels").map((name) => resolve("wheels", name));
await pyodide.loadPackage(wheels, { messageCallback: () => {} });
pyodide.mountNodeFS("/host", ".");

// As a student installs it. Any requirement beyond NumPy would have to be downloaded.
const [wheel] = readdirSync("dist");
await pyodide.pyimport("micropip").install(`emfs:/host/dist/${wheel}`);

pyodide.FS.chdir("/host/work");
process.exitCode = pyodide.pyimport("inside").main(pyodide.toPy(process.argv.slice(2)));
