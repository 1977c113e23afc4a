-- A buffer that lists the registry, with keys to enable and disable a package.

local cli = require("autohand.cli")

local M = {}

local HEADING = "Autohand packages    e enable   d disable   r refresh   q close"

---@class autohand.Extension
---@field id string
---@field version string
---@field description string
---@field scope "user"|"project"
---@field status string

---@class autohand.Reply
---@field extensions autohand.Extension[]
---@field inactive autohand.Extension[]
---@field diagnostics { file: string, line: integer?, message: string }[]

---@param reply autohand.Reply
---@return string[] lines
---@return table<integer, autohand.Extension> rows The installation on each line.
local function render(reply)
  local installed = vim.iter({ reply.extensions, reply.inactive }):flatten():totable()
  local lines, rows, width = { HEADING, "" }, {}, 0
  for _, one in ipairs(installed) do
    width = math.max(width, #one.id + #one.version)
  end
  for _, one in ipairs(installed) do
    local padding = (" "):rep(width - #one.id - #one.version)
    local name = ("%s %s%s"):format(one.id, one.version, padding)
    table.insert(lines, ("%s  %-7s  %-11s  %s"):format(name, one.scope, one.status, one.description))
    rows[#lines] = one
  end
  if #installed == 0 then
    table.insert(lines, "No packages are installed.")
  end
  for _, problem in ipairs(reply.diagnostics) do
    table.insert(lines, ("%s:%d: %s"):format(problem.file, problem.line or 1, problem.message))
  end
  return vim.tbl_map(cli.plain, lines), rows
end

--- Lists the packages of the current directory's workspace in a new split.
function M.open()
  local folder = vim.fn.getcwd()
  local buffer = vim.api.nvim_create_buf(false, true)
  ---@type table<integer, autohand.Extension>
  local rows = {}

  local function refresh()
    cli.run(folder, { "extensions", "list" }, function(reply)
      if vim.api.nvim_buf_is_valid(buffer) then
        local lines
        lines, rows = render(reply)
        vim.bo[buffer].modifiable = true
        vim.api.nvim_buf_set_lines(buffer, 0, -1, true, lines)
        vim.bo[buffer].modifiable = false
      end
    end)
  end

  ---@param verb "enable"|"disable"
  local function switch(verb)
    return function()
      local one = rows[vim.fn.line(".")]
      if one then
        cli.run(folder, { "extensions", verb, "--scope", one.scope, "--", one.id }, refresh)
      end
    end
  end

  local keys = { e = switch("enable"), d = switch("disable"), r = refresh, q = "<Cmd>bwipeout<CR>" }
  for key, action in pairs(keys) do
    vim.keymap.set("n", key, action, { buffer = buffer, nowait = true })
  end
  vim.api.nvim_open_win(buffer, true, { split = "below" })
  vim.wo[0][0].wrap = false
  vim.bo[buffer].bufhidden = "wipe"
  vim.bo[buffer].modifiable = false
  vim.bo[buffer].filetype = "autohand"
  refresh()
end

return M
