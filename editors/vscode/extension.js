// Runs one language server for each workspace folder, in that folder's Python environment.
"use strict";

const { execFile } = require("node:child_process");
const fs = require("node:fs");
const os = require("node:os");
const path = require("node:path");
const vscode = require("vscode");
const { LanguageClient } = require("vscode-languageclient/node");

const SECTION = "shapely-ad";
const FILE_SCHEMES = ["file", "untitled"];
const CELL_SCHEME = "vscode-notebook-cell";
const PROBE = `
from importlib.util import find_spec
print("library" if not find_spec("shapely_ad") else "extra" if not find_spec("pygls") else "nothing")
`;

/** The client of each folder, or else the reason why it has none. "" stands for no folder. */
const servers = new Map();
let log;
let pythonApi;
let queue = Promise.resolve();

/** Starts and stops take turns, so that no folder gets two servers. */
function enqueue(action) {
  queue = queue.then(action).catch((error) => log.appendLine(String(error.stack ?? error)));
  return queue;
}

function notebookOf(document) {
  const holds = (notebook) => notebook.getCells().some((cell) => cell.document === document);
  return vscode.workspace.notebookDocuments.find(holds);
}

/** A cell goes with its notebook, and a document outside every folder with the first. */
function folderOf(document) {
  const { uri } = notebookOf(document) ?? document;
  return vscode.workspace.getWorkspaceFolder(uri) ?? vscode.workspace.workspaceFolders?.[0];
}

function keyOf(folder) {
  return folder?.uri.toString() ?? "";
}

/** The old side of a diff is a notebook too, under a scheme such as git. */
function isEditable(document) {
  return FILE_SCHEMES.includes(document.uri.scheme);
}

function isPython(document) {
  return document.languageId === "python" && isEditable(notebookOf(document) ?? document);
}

function resolve(setting, root) {
  return path.resolve(
    root,
    setting.replace("${workspaceFolder}", root).replace(/^~(?=[\\/])/, os.homedir()),
  );
}

async function findInterpreter(folder, root, setting) {
  if (setting) return /[\\/]/.test(setting) ? resolve(setting, root) : setting;
  if (pythonApi) {
    const selected = pythonApi.environments.getActiveEnvironmentPath(folder?.uri);
    const environment = await pythonApi.environments.resolveEnvironment(selected);
    if (environment?.executable.uri) return environment.executable.uri.fsPath;
  }
  const windows = process.platform === "win32";
  const local = path.join(root, ".venv", windows ? "Scripts/python.exe" : "bin/python");
  return fs.existsSync(local) ? local : windows ? "python" : "python3";
}

/** Why this interpreter cannot run the server, or undefined. */
function findObstacle(python, root) {
  const install = `In a clone of shapely_ad, run: ${python} -m pip install ".[ide]"`;
  return new Promise((done) => {
    execFile(python, ["-P", "-c", PROBE], { cwd: root }, (error, output) => {
      if (error) return done(`cannot run ${python} as Python 3.11 or later.`);
      const missing = output.trim().split(/\s+/).pop();
      if (missing === "library") return done(`it is not installed for ${python}. ${install}`);
      done(missing === "extra" ? `its ide extra is not installed. ${install}` : undefined);
    });
  });
}

function serverArguments(settings, root) {
  // With -P, a project's own random.py or json.py cannot stand in for Python's.
  const args = ["-P", "-m", "mypy_plugin", "lsp"];
  if (settings.configFile) args.push("--config-file", resolve(settings.configFile, root));
  if (settings.strictShapes) args.push("--strict-shapes");
  if (settings.allErrors) args.push("--all-errors");
  return args;
}

/** Every client is offered every file and notebook, and passes on those of its own folder. */
function onlyFor(folder) {
  const owns = (document) => keyOf(folderOf(document)) === keyOf(folder);
  return {
    middleware: {
      didOpen: async (document, next) => owns(document) && next(document),
      didChange: async (event, next) => owns(event.document) && next(event),
      didClose: async (document, next) => owns(document) && next(document),
    },
    notebookDocumentOptions: {
      filterCells: (notebook, cells) => (isEditable(notebook) && owns(notebook) ? cells : []),
    },
  };
}

async function start(folder) {
  const root = folder?.uri.fsPath ?? os.homedir();
  const settings = vscode.workspace.getConfiguration(SECTION, folder?.uri);
  const python = await findInterpreter(folder, root, settings.interpreter);
  const obstacle = await findObstacle(python, root);
  if (obstacle) {
    log.appendLine(`No server for ${root}: ${obstacle}`);
    return { obstacle };
  }
  log.appendLine(`Starting a server for ${root} with ${python}`);
  const client = new LanguageClient(
    SECTION,
    "shapely_ad",
    { command: python, args: serverArguments(settings, root), options: { cwd: root } },
    {
      documentSelector: [...FILE_SCHEMES, CELL_SCHEME].map((scheme) => ({ scheme, language: "python" })),
      workspaceFolder: folder,
      outputChannel: log,
      ...onlyFor(folder),
    },
  );
  await client.start();
  return { client };
}

async function serve(document) {
  if (!isPython(document)) return;
  const folder = folderOf(document);
  if (!servers.has(keyOf(folder))) servers.set(keyOf(folder), await start(folder));
  const server = servers.get(keyOf(folder));
  // A project that does not use the library should not hear of it.
  if (server.obstacle && !server.warned && document.getText().includes("shapely_ad")) {
    server.warned = true;
    vscode.window.showWarningMessage(`shapely_ad shows no shapes: ${server.obstacle}`);
  }
}

async function stopAll() {
  const stopping = [...servers.values()].map(({ client }) => client?.dispose());
  servers.clear();
  await Promise.allSettled(stopping);
}

function restart() {
  return enqueue(async () => {
    await stopAll();
    for (const document of vscode.workspace.textDocuments) await serve(document);
  });
}

async function activate(context) {
  log = vscode.window.createOutputChannel("shapely_ad");
  try {
    pythonApi = await vscode.extensions.getExtension("ms-python.python")?.activate();
  } catch (error) {
    log.appendLine(`The Python extension did not start: ${error}`);
  }
  context.subscriptions.push(
    log,
    vscode.commands.registerCommand(`${SECTION}.restart`, restart),
    vscode.workspace.onDidOpenTextDocument((document) => enqueue(() => serve(document))),
    vscode.workspace.onDidOpenNotebookDocument((notebook) => {
      // Its cells were opened before it, when they could not yet be told from those of a diff.
      for (const cell of notebook.getCells()) enqueue(() => serve(cell.document));
    }),
    vscode.workspace.onDidChangeWorkspaceFolders(restart),
    vscode.workspace.onDidChangeConfiguration((change) => {
      if (change.affectsConfiguration(SECTION)) restart();
    }),
  );
  if (pythonApi) {
    context.subscriptions.push(pythonApi.environments.onDidChangeActiveEnvironmentPath(restart));
  }
  await restart();
}

module.exports = { activate, deactivate: stopAll };
