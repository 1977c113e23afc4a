-- Runs the cases of one spec file in this Neovim, each in a workspace and registry of its own.

local M = {}

M.PATIENCE_MS = 30000

function M.same(actual, expected)
  if not vim.deep_equal(actual, expected) then
    error(("expected %s\nbut got %s"):format(vim.inspect(expected), vim.inspect(actual)), 2)
  end
end

--- Waits until `observe` returns the expected value.
function M.eventually(observe, expected)
  vim.wait(M.PATIENCE_MS, function()
    return vim.deep_equal(observe(), expected)
  end, 10)
  M.same(observe(), expected)
end

function M.autohand(...)
  local result = vim.system({ "autohand", "--json", ... }):wait()
  assert(result.code == 0, result.stdout .. result.stderr)
  return vim.json.decode(result.stdout)
end

function M.write(path, lines)
  vim.fn.mkdir(vim.fs.dirname(path), "p")
  vim.fn.writefile(lines, path)
end

--- Writes a package with one tool, `tool`, and an agent that uses it.
function M.package(id, tool, description)
  M.write(id .. "/autohand.extension.json", {
    "{",
    ('  "schemaVersion": 1, "extensionApi": 1, "id": "%s", "name": "Test",'):format(id),
    ('  "version": "1.0.0", "description": %s,'):format(vim.json.encode(description or "For tests")),
    ('  "contributes": { "tools": ["tools/main.json"], "agents": ["agents/%s.md"] }'):format(tool),
    "}",
  })
  M.write(id .. "/tools/main.json", {
    "{",
    ('  "name": "%s",'):format(tool),
    '  "parameters": { "type": "object", "required": ["who"], "properties": {',
    '    "who": { "type": "string", "description": "Whom to greet" } } },',
    '  "description": "Grüße 日本 😀", "handler": "echo {{who}}"',
    "}",
  })
  M.write(("%s/agents/%s.md"):format(id, tool), {
    "---",
    "description: Greets",
    "tools: " .. tool,
    "---",
    "Greet the user.",
  })
end

function M.press(keys)
  vim.api.nvim_feedkeys(vim.keycode(keys), "mtx", false)
end

local function run_case(case)
  local workspace = vim.fn.tempname()
  vim.fn.mkdir(workspace .. "/.git", "p")
  vim.fn.chdir(workspace)
  local passed, failure = xpcall(case, debug.traceback)
  vim.cmd("silent! %bwipeout!")
  for _, client in ipairs(vim.lsp.get_clients()) do
    client:stop()
  end
  M.eventually(function()
    return #vim.lsp.get_clients()
  end, 0)
  vim.fn.delete(vim.env.AUTOHAND_HOME .. "/extensions", "rf")
  vim.fn.delete(vim.env.AUTOHAND_HOME .. "/extensions.lock")
  return passed, failure
end

--- A spec file returns a list of `{ name, function }`. Neovim exits with the verdict.
function M.run(spec)
  local failures = 0
  local finished, reason = pcall(function()
    for _, case in ipairs(dofile(spec)) do
      local passed, failure = run_case(case[2])
      io.write(passed and ("ok: %s\n"):format(case[1]) or ("FAILED: %s\n%s\n"):format(case[1], failure))
      failures = failures + (passed and 0 or 1)
    end
  end)
  if not finished then
    io.write(("FAILED: %s\n"):format(reason))
  end
  vim.cmd(finished and failures == 0 and "qall!" or "cquit")
end

return M
