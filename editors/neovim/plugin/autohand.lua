-- Turns on the language server, and adds the :Autohand command.

if vim.fn.has("nvim-0.11") == 0 then
  vim.notify("autohand needs Neovim 0.11 or later", vim.log.levels.ERROR)
  return
end

vim.lsp.enable("autohand")

vim.api.nvim_create_user_command("Autohand", function()
  require("autohand.listing").open()
end, { desc = "List, enable and disable Autohand packages" })
