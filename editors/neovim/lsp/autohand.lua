-- Runs one `autohand lsp` for each package that has an open file.

local MANIFEST = "autohand.extension.json"

---@type vim.lsp.Config
return {
  cmd = { require("autohand.cli").executable(), "lsp" },
  filetypes = { "json", "markdown" },
  root_dir = function(buffer, attach)
    local file = vim.api.nvim_buf_get_name(buffer)
    -- A manifest marks its folder even before it is first saved.
    local root = vim.fs.basename(file) == MANIFEST and vim.fs.dirname(file)
      or file ~= "" and vim.fs.root(file, MANIFEST)
    if root then
      attach(root)
    end
  end,
}
