-- Runs the autohand executable, without a shell, and decodes its JSON.

local M = {}

---@return string
function M.executable()
  return vim.g.autohand_path or "autohand"
end

--- Makes the control characters in a package's text visible, so that it stays on its line.
---@param text string
---@return string
function M.plain(text)
  return vim.fn.strtrans((text:gsub("%z", "\n")))
end

---@param ... string
local function complain(...)
  vim.notify(table.concat(vim.tbl_map(M.plain, { "autohand:", ... }), " "), vim.log.levels.ERROR)
end

--- Runs a command in the background. A failure is shown to the user.
---@param folder string Where the search for the workspace starts.
---@param arguments string[]
---@param on_success fun(reply: table)
function M.run(folder, arguments, on_success)
  ---@param result vim.SystemCompleted
  local function on_exit(result)
    local is_json, reply = pcall(vim.json.decode, result.stdout, { luanil = { object = true } })
    if not is_json or type(reply) ~= "table" then
      complain(("exit code %d without a reply."):format(result.code), vim.trim(result.stderr or ""))
    elseif reply.error then
      complain(reply.error.message, reply.error.hint and ("(%s)"):format(reply.error.hint))
    else
      on_success(reply)
    end
  end

  local command = vim.list_extend({ M.executable(), "--json" }, arguments)
  local started, reason = pcall(vim.system, command, { cwd = folder }, vim.schedule_wrap(on_exit))
  if not started then
    complain(("cannot run %s; check vim.g.autohand_path."):format(command[1]), tostring(reason))
  end
end

return M
