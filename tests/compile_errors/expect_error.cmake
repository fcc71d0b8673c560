# Passes if SOURCE fails to compile with MISTAKE, the first error holds WORDS, and the text around it holds CULPRIT.

execute_process(
  COMMAND ${CMAKE_COMMAND} -E env LC_ALL=C ${COMPILER} -std=c++20 -fsyntax-only -DOPMAP_COMPILED -DMISTAKE_${MISTAKE} -I${INCLUDE} ${SOURCE}
  RESULT_VARIABLE status ERROR_VARIABLE output)
if(status EQUAL 0)
  message(FATAL_ERROR "it compiled")
endif()

string(REGEX MATCH "error: [^\n]*" first_error "${output}")
string(FIND "${output}" "${first_error}" start)
math(EXPR end "${start} + 1000")
string(SUBSTRING "${output}" 0 ${end} opening)
if(NOT first_error MATCHES "${WORDS}" OR NOT opening MATCHES "${CULPRIT}")
  message(FATAL_ERROR "expected /${WORDS}/ about /${CULPRIT}/ in the first error:\n${opening}")
endif()
