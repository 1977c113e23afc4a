// Connects the language server, the registry and its tree to the editor.

import { homedir } from "node:os";
import * as vscode from "vscode";
import { LanguageServer } from "./language-server";
import { Registry } from "./registry";
import { PackageItem, RegistryTree } from "./tree";

let languageServer: LanguageServer | undefined;

export function activate(context: vscode.ExtensionContext): void {
  // The setting has machine scope, so a workspace cannot choose what runs.
  const executable = vscode.workspace.getConfiguration("autohand").get("path", "autohand");
  const folder = vscode.workspace.workspaceFolders?.[0]?.uri.fsPath ?? homedir();
  const registry = new Registry(executable, folder, context.asAbsolutePath("dist/proto"));
  languageServer = new LanguageServer(executable);

  const command = (verb: "enable" | "disable") =>
    vscode.commands.registerCommand(`autohand.${verb}`, async ({ extension }: PackageItem) => {
      try {
        await registry.change(verb, extension);
      } catch (error) {
        // A notification would turn Markdown links in a package's text into live ones.
        const detail = error instanceof Error ? error.message : String(error);
        await vscode.window.showErrorMessage(`Cannot ${verb} the package`, { modal: true, detail });
      }
    });

  context.subscriptions.push(
    registry,
    vscode.window.registerTreeDataProvider("autohand.registry", new RegistryTree(registry)),
    command("enable"),
    command("disable"),
  );
}

export async function deactivate(): Promise<void> {
  await languageServer?.stop();
}
