# Stands in for a test that cannot run here, for the REASON given.
if("$ENV{CI}")
  message(FATAL_ERROR "CI must run every test, but ${REASON}")
endif()
message("skipped: ${REASON}")
