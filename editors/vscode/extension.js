const { workspace } = require("vscode");
const { LanguageClient } = require("vscode-languageclient/node");

let client;

exports.activate = () => {
  const server = { command: workspace.getConfiguration("giry").get("command"), args: ["lsp"] };
  client = new LanguageClient("giry", "Giry", server, { documentSelector: [{ scheme: "file", language: "giry" }] });
  return client.start();
};

exports.deactivate = () => client?.stop();
