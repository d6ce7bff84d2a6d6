; ModuleID = 'brighten.ll'
source_filename = "brighten.ll"
