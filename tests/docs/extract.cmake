# cmake -DPAGE=page.md -DOUTPUT=file.cpp -P extract.cmake
# Joins the page's ```cpp blocks, with #line directives so that errors point into the page.

# The text stays one quoted string throughout: a CMake list would split it at each semicolon.
file(READ ${PAGE} rest)
string(PREPEND rest "\n")
set(line 0)
set(code "")

# Moves `rest` up to the end of the first `marker` into `taken`, and counts the lines passed.
macro(take marker)
  string(FIND "${rest}" "${marker}" at)
  string(LENGTH "${marker}" length)
  math(EXPR end "${at} + ${length}")
  string(SUBSTRING "${rest}" 0 ${at} taken)
  string(SUBSTRING "${rest}" ${end} -1 rest)
  string(REGEX REPLACE "[^\n]" "" newlines "${taken}${marker}")
  string(LENGTH "${newlines}" passed)
  math(EXPR line "${line} + ${passed}")
endmacro()

while(rest MATCHES "```cpp\n")
  take("```cpp\n")
  if(NOT rest MATCHES "```")
    message(FATAL_ERROR "${PAGE}:${line}: this block does not end")
  endif()
  string(APPEND code "#line ${line} \"${PAGE}\"\n")
  take("```")
  string(APPEND code "${taken}\n")
endwhile()

file(WRITE ${OUTPUT} "${code}")
