// Shows the registry as a tree. A package's text goes only where the editor renders no Markdown.

import * as vscode from "vscode";
import type { Diagnostic__Output as Diagnostic } from "../generated/autohand/v1/Diagnostic";
import type { Extension, Listing, Registry } from "./registry";

export class RegistryTree implements vscode.TreeDataProvider<Item> {
  private readonly changed = new vscode.EventEmitter<undefined>();
  readonly onDidChangeTreeData = this.changed.event;
  private roots: Item[] | undefined;

  constructor(private readonly registry: Registry) {}

  getTreeItem(item: Item): Item {
    return item;
  }

  getChildren(parent?: Item): Item[] {
    if (parent) return parent.children;
    // The editor first asks when the view is shown, so a hidden one starts no daemon.
    if (!this.roots) {
      this.roots = [new Item("Connecting…", "loading~spin")];
      void this.registry.watch((state) => {
        this.roots = state instanceof Error ? [new Item(state.message, "debug-disconnect")] : itemsOf(state);
        this.changed.fire(undefined);
      });
    }
    return this.roots;
  }
}

class Item extends vscode.TreeItem {
  constructor(
    label: string,
    icon: string,
    readonly children: Item[] = [],
  ) {
    const { Collapsed, None } = vscode.TreeItemCollapsibleState;
    super(label, children.length > 0 ? Collapsed : None);
    this.iconPath = new vscode.ThemeIcon(icon);
  }
}

export class PackageItem extends Item {
  constructor(readonly extension: Extension) {
    const { id, version, scope, status, tools, agents, skills } = extension;
    super(id, status === "STATUS_ACTIVE" ? "package" : extension.disabled ? "circle-slash" : "warning", [
      ...tools.map((name) => new Item(name, "tools")),
      ...agents.map((name) => new Item(name, "hubot")),
      ...skills.map((name) => new Item(name, "book")),
    ]);
    this.id = `${scope}/${id}`;
    this.description = [wordOf(status), wordOf(scope), version].filter(Boolean).join(" · ");
    this.tooltip = extension.description;
    this.contextValue = extension.disabled ? "disabled" : "enabled";
  }
}

function itemsOf({ extensions, inactive, diagnostics }: Listing): Item[] {
  const packages = [...extensions, ...inactive].map((extension) => new PackageItem(extension));
  const items = [...packages, ...diagnostics.map(problemItem)];
  return items.length > 0 ? items : [new Item("No packages are installed", "info")];
}

function problemItem({ message, file, line = 1 }: Diagnostic): Item {
  const item = new Item(message, "error");
  const selection = new vscode.Range(line - 1, 0, line - 1, 0);
  item.description = file;
  item.command = { title: "Open", command: "vscode.open", arguments: [vscode.Uri.file(file), { selection }] };
  return item;
}

/** `STATUS_ACTIVE` reads `active`. */
function wordOf(constant: string): string {
  return constant.slice(constant.indexOf("_") + 1).toLowerCase();
}
