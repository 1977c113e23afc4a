-- The :Autohand buffer and its keys.

local t = require("harness")

--- The buffer below its heading, without the padding of its columns.
local function rows()
  return vim.tbl_map(function(line)
    return (line:gsub(" +", " "))
  end, vim.api.nvim_buf_get_lines(0, 2, -1, false))
end

--- Runs the action, and returns the notification that follows it.
local function notification_after(action)
  local notify, heard = vim.notify, nil
  vim.notify = function(message)
    heard = message
  end
  action()
  vim.wait(t.PATIENCE_MS, function()
    return heard ~= nil
  end, 10)
  vim.notify = notify
  return heard or ""
end

return {
  {
    "the listing refreshes, disables and enables",
    function()
      vim.cmd.Autohand()
      t.eventually(rows, { "No packages are installed." })
      t.package("test.one", "greet")
      t.autohand("extensions", "install", "test.one")
      t.press("r")
      t.eventually(rows, { "test.one 1.0.0 user active For tests" })
      t.press("3Gd")
      t.eventually(rows, { "test.one 1.0.0 user disabled For tests" })
      t.same(t.autohand("tools", "list").tools, {})
      t.press("e")
      t.eventually(rows, { "test.one 1.0.0 user active For tests" })
    end,
  },
  {
    "a key acts on the scope of its own line",
    function()
      t.package("test.one", "greet")
      t.autohand("extensions", "install", "test.one")
      t.autohand("extensions", "install", "test.one", "--scope", "project")
      vim.cmd.Autohand()
      local project = "test.one 1.0.0 project active For tests"
      t.eventually(rows, { project, "test.one 1.0.0 user shadowed For tests" })
      t.press("4Gd")
      t.eventually(function()
        return vim.tbl_map(function(one)
          return one.disabled
        end, t.autohand("extensions", "list").inactive)
      end, { true })
      t.same(t.autohand("extensions", "list").extensions[1].status, "active")
    end,
  },
  {
    "a package's control characters are shown, and add no line",
    function()
      t.package("test.one", "greet", "one\ntwo\27[31m")
      t.autohand("extensions", "install", "test.one")
      vim.cmd.Autohand()
      t.eventually(rows, { "test.one 1.0.0 user active one^@two^[[31m" })
    end,
  },
  {
    "a refusal reaches the user",
    function()
      t.package("test.one", "greet")
      t.package("test.two", "greet")
      t.autohand("extensions", "install", "test.one")
      t.autohand("extensions", "disable", "test.one")
      t.autohand("extensions", "install", "test.two")
      vim.cmd.Autohand()
      t.eventually(rows, { "test.one 1.0.0 user disabled For tests", "test.two 1.0.0 user active For tests" })
      local message = notification_after(function()
        t.press("3Ge")
      end)
      assert(message:find("test.two", 1, true), message)
    end,
  },
  {
    "a missing executable names the setting",
    function()
      vim.g.autohand_path = vim.fn.getcwd() .. "/missing"
      local message = notification_after(vim.cmd.Autohand)
      vim.g.autohand_path = nil
      assert(message:find("vim.g.autohand_path", 1, true), message)
    end,
  },
}
