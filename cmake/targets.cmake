# dart_library(NAME FOLDER DEPENDENCY...): every source in a folder of common/, as dart::NAME.
function(dart_library name folder)
  file(GLOB sources CONFIGURE_DEPENDS "${folder}/*.cpp")
  add_library(dart_${name} STATIC ${sources})
  add_library(dart::${name} ALIAS dart_${name})
  target_link_libraries(dart_${name} PUBLIC ${ARGN})
endfunction()

# dart_stage(NAME DEPENDENCY...): the executable dart-NAME from stages/NAME/.
# All but its main is the library NAME_code, which tests can link.
function(dart_stage name)
  file(GLOB sources CONFIGURE_DEPENDS "stages/${name}/*.cpp")
  list(FILTER sources EXCLUDE REGEX "/main\\.cpp$")
  add_executable(dart-${name} "stages/${name}/main.cpp")
  if(sources)
    add_library(${name}_code STATIC ${sources})
    target_link_libraries(${name}_code PUBLIC ${ARGN})
    target_link_libraries(dart-${name} PRIVATE ${name}_code)
  else()
    target_link_libraries(dart-${name} PRIVATE ${ARGN})
  endif()
  install(TARGETS dart-${name})
endfunction()

# dart_embed(TARGET FILE): lets the target's sources #include "FILE.inc", the file as a string literal.
function(dart_embed target file)
  file(READ "${file}" content)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${file}")
  file(CONFIGURE OUTPUT "embedded/${file}.inc" CONTENT "R\"embedded(@content@)embedded\"\n" @ONLY)
  target_include_directories(${target} PRIVATE "${CMAKE_BINARY_DIR}/embedded")
endfunction()
