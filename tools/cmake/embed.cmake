# embed(TARGET FILE...) compiles files of the source or build tree into TARGET, for scatterd::embedded().
# Run as a script, this file writes the C++ source for one such call.
if(CMAKE_SCRIPT_MODE_FILE)
  set(text "#include <stdexcept>\n#include <string>\n\n#include \"daemon/base/embedded.hpp\"\n\n")
  string(APPEND text "std::string_view scatterd::embedded(std::string_view name) {\n")
  string(APPEND text "  using namespace std::string_view_literals;\n")
  string(REPLACE "|" ";" FILES "${FILES}")
  foreach(file ${FILES})
    cmake_path(IS_PREFIX BUILD ${file} is_built)
    if(is_built)
      file(RELATIVE_PATH name ${BUILD} ${file})
    else()
      file(RELATIVE_PATH name ${ROOT} ${file})
    endif()
    file(READ ${file} bytes HEX)
    string(REGEX REPLACE "(..)" "\\\\x\\1" bytes "${bytes}")
    string(APPEND text "  if (name == \"${name}\") return \"${bytes}\"sv;\n")
  endforeach()
  string(APPEND text "  throw std::logic_error(std::string(name) + \" is not embedded\");\n}\n")
  file(WRITE ${OUTPUT} "${text}")
  return()
endif()

function(embed target)
  set(output ${CMAKE_CURRENT_BINARY_DIR}/embedded.cpp)
  list(JOIN ARGN "|" files)
  add_custom_command(
    OUTPUT ${output}
    COMMAND ${CMAKE_COMMAND} -DROOT=${PROJECT_SOURCE_DIR} -DBUILD=${PROJECT_BINARY_DIR} -DFILES=${files}
            -DOUTPUT=${output} -P ${CMAKE_CURRENT_FUNCTION_LIST_FILE}
    DEPENDS ${ARGN} ${CMAKE_CURRENT_FUNCTION_LIST_FILE}
    VERBATIM)
  target_sources(${target} PRIVATE ${output})
  set_source_files_properties(${output} PROPERTIES COMPILE_OPTIONS -Wno-overlength-strings)
endfunction()
